//! `loopwright report`, and the names of C++ functions.

use super::*;
use crate::harness::probed_page;

const CPP: &str = "namespace dsp { struct Mixer { float gain; void mix(float *, const float *, int); void mix(int *, int); }; }
void dsp::Mixer::mix(float *out, const float *in, int n) { float g = gain; for (int i = 0; i < n; i++) out[i] = in[i] * in[i] * g + 1; }
void dsp::Mixer::mix(int *out, int n) { for (int i = 0; i < n; i++) out[i] = out[i] * out[i] * n + 1; }
template <class T> struct Tag { static void wait(volatile T *p) { while (!*p); } };
template struct Tag<int>;
";

impl Project {
    fn reported(&self, arguments: &str) -> String {
        self.stdout(&format!("{} report {arguments}", super::build_systems::launcher()))
    }
}

#[test]
fn settings_take_names_as_the_source_has_them() {
    let project = Project::new();
    project.files.write("m.cpp", CPP);
    project.files.write("loopwright.toml", "[function.\"dsp::Mixer::mix(int *, int)\"]\nskip = true");
    let (status, said) =
        project.launch(&format!("--summary --reports --require dsp::Mixer::mix {GCC} {FLAGS} -c m.cpp"));
    assert!(
        status == 0 && said.contains("dsp::Mixer::mix(float*, float const*, int)") && !said.contains("_ZN"),
        "{said}"
    );
    let report = project.report("m.o");
    assert_eq!(changed(&report), ["_ZN3dsp5Mixer3mixEPfPKfi"]);
    assert_eq!(report["functions"][0]["demangled"], "dsp::Mixer::mix(float*, float const*, int)");
    let (status, said) = project.launch(&format!("--require Tag::wait {GCC} {FLAGS} -c m.cpp"));
    assert!(status == 1 && said.contains("`Tag::wait` is required to gain"), "{said}");
}

#[test]
fn a_build_is_added_up_and_ranked_by_its_profile() {
    let (project, _) = super::build_systems::project();
    project.files.write("m.cpp", CPP);
    fs::create_dir_all(project.files.path("build/deep")).unwrap();
    for (source, object) in [("main.c", "main.o"), ("my~dsp/k.c", "deep/k.o"), ("m.cpp", "m.o"), ("m.cpp", "gone.o")] {
        project.launch_quietly(&format!("{GCC} {FLAGS} -g -c {source} -o build/{object}"));
    }
    fs::remove_file(project.files.path("build/gone.o")).unwrap();

    let reports = ["main.o", "deep/k.o", "m.o"].map(|object| project.report(&format!("build/{object}")));
    let added = |it: &serde_json::Value| {
        it["code_bytes"]["after"].as_i64().unwrap() - it["code_bytes"]["before"].as_i64().unwrap()
    };
    let text = project.reported("build --html all.html");
    assert!(text.starts_with("4 of 6 loops changed in 3 files"), "{text}");
    assert!(text.contains(&format!("(+{})", reports.iter().map(added).sum::<i64>())), "{text}");
    assert!(
        text.lines()
            .any(|line| line.contains("Tag<int>::wait") && line.contains("m.cpp:4") && line.contains("polling")),
        "{text}"
    );
    let page = probed_page(
        &project.files,
        "all.html",
        "<script>document.title = document.querySelectorAll('int').length</script>",
    );
    assert!(page.contains("<title>0</title>") && page.contains("Tag&lt;int&gt;::wait"));

    project.stdout(&format!("{GCC} -static build/main.o build/deep/k.o -o p"));
    assert_eq!(project.run_with(loopwright(), "profile p --cpu cortex-a55 --from main -o p.json").0, 0);
    let ranked = project.reported("build --profile p.json");
    let rows: Vec<&str> = ranked.lines().skip_while(|line| !line.starts_with("share")).skip(1).take(4).collect();
    let shares: Vec<f64> = rows.iter().map(|row| row.trim().split('%').next().unwrap().parse().unwrap()).collect();
    assert!(shares[1] > 0.0 && shares[0] >= shares[1] && shares[2] == 0.0 && rows[2].contains("Mixer"), "{ranked}");
}

#[test]
fn a_report_of_the_first_release_is_read_and_a_damaged_one_is_named() {
    let project = Project::new();
    assert!(project.run_with(loopwright(), "report .").1.contains("build with `--reports`"));
    project.files.write("k.o", "");
    let stored = include_str!("first_release.json");
    project.files.write("k.o.loopwright.json", format!("\u{feff}{}", stored.replace('\n', "\r\n")));
    assert!(project.reported(".").contains("scale(float*)"));
    let (status, said) = project.run_with(loopwright(), "report . --html k.o.loopwright.json");
    assert!(status == 2 && said.contains("--html"), "{said}");
    for damaged in [&stored[..200], &stored.replace("\"version\": 1", "\"version\": 2")] {
        project.files.write("k.o.loopwright.json", damaged);
        let (status, said) = project.run_with(loopwright(), "report .");
        assert!(status == 2 && said.contains("k.o.loopwright.json"), "{said}");
    }
}
