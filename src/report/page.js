document.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => {
  const headings = [...heading.parentElement.cells];
  const column = heading.cellIndex;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  headings.forEach((other) => { other.ariaSort = null; });
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (one, other) => {
    const [own, its] = [one, other].map((cell) => cell.dataset.key);
    if (own === undefined) return sign * one.textContent.localeCompare(other.textContent, "en", { numeric: true });
    // A loop with no figure comes last either way.
    return own === "" || its === "" ? (own === "") - (its === "") : sign * (own - its);
  };
  body.append(...[...body.rows].sort((one, other) => compare(one.cells[column], other.cells[column])));
}));
