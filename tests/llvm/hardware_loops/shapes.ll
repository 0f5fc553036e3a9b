; Shapes that a compiler seldom leaves. Each function returns a hash of the trips that it made.

define i32 @only_counts(i32 %n) {
entry:
  %unused = mul i32 %n, 3
  %none = icmp eq i32 %n, 0
  br i1 %none, label %done, label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ 1, %entry ], [ %y, %loop ]
  %y = mul i32 %x, 33
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %result = phi i32 [ 0, %entry ], [ %y, %loop ]
  ret i32 %result
}

; The guard is about another number than the count.
define i32 @other_guard(i32 %n) {
entry:
  %few = icmp ult i32 %n, 4
  br i1 %few, label %done, label %loop
loop:
  %left = phi i32 [ %n, %entry ], [ %fewer, %loop ]
  %x = phi i32 [ 1, %entry ], [ %y, %loop ]
  %y = mul i32 %x, 33
  %fewer = add i32 %left, -1
  %end = icmp eq i32 %fewer, 0
  br i1 %end, label %done, label %loop
done:
  %result = phi i32 [ 0, %entry ], [ %y, %loop ]
  ret i32 %result
}

define i32 @two_ways_in(i32 %n) {
entry:
  switch i32 %n, label %other [ i32 1, label %loop  i32 2, label %loop ]
other:
  %low = and i32 %n, 7
  br label %loop
loop:
  %j = phi i32 [ 3, %entry ], [ 3, %entry ], [ %low, %other ], [ %j.next, %loop ]
  %x = phi i32 [ 1, %entry ], [ 1, %entry ], [ 5, %other ], [ %y, %loop ]
  %y = mul i32 %x, 33
  %j.next = add i32 %j, 1
  %go = icmp ne i32 %j.next, 8
  br i1 %go, label %loop, label %done
done:
  ret i32 %y
}

; The second loop counts from what the first one's counter ends at.
define i32 @handed_on(i32 %n) {
entry:
  %small = and i32 %n, 15
  br label %first
first:
  %a = phi i32 [ 0, %entry ], [ %a.next, %first ]
  %a.next = add i32 %a, 1
  %a.more = icmp ult i32 %a, %small
  br i1 %a.more, label %first, label %second
second:
  %b = phi i32 [ %a.next, %first ], [ %b.next, %second ]
  %x = phi i32 [ 1, %first ], [ %y, %second ]
  %y = mul i32 %x, 33
  %b.next = add nuw i32 %b, 1
  %b.more = icmp ult i32 %b.next, 9
  br i1 %b.more, label %second, label %done
done:
  ret i32 %y
}

; The outer loop's test is made on each trip of the inner one.
define i32 @tested_inside(i32 %n) {
entry:
  br label %outer
outer:
  %k = phi i32 [ 0, %entry ], [ %k.next, %latch ]
  %x = phi i32 [ %n, %entry ], [ %z, %latch ]
  br label %inner
inner:
  %y = phi i32 [ %x, %outer ], [ %z, %body ]
  %end = icmp eq i32 %k, 5
  br i1 %end, label %done, label %body
body:
  %z = add i32 %y, 3
  %low = and i32 %z, 3
  %again = icmp ne i32 %low, 0
  br i1 %again, label %inner, label %latch
latch:
  %k.next = add i32 %k, 1
  br label %outer
done:
  ret i32 %y
}

; The same, in a cycle with two entries.
define i32 @tangled(i32 %n) {
entry:
  br label %outer
outer:
  %k = phi i32 [ 0, %entry ], [ %k.next, %latch ]
  %x = phi i32 [ %n, %entry ], [ %z, %latch ]
  %odd = trunc i32 %k to i1
  br i1 %odd, label %side, label %test
side:
  %w = phi i32 [ %x, %outer ], [ %z, %body ]
  br label %test
test:
  %y = phi i32 [ %x, %outer ], [ %w, %side ]
  %end = icmp eq i32 %k, 5
  br i1 %end, label %done, label %body
body:
  %z = add i32 %y, 3
  %low = and i32 %z, 3
  %again = icmp ne i32 %low, 0
  br i1 %again, label %side, label %latch
latch:
  %k.next = add i32 %k, 1
  br label %outer
done:
  ret i32 %y
}

; The count is a pointer's own bits.
define i32 @from_null(i32 %n) {
entry:
  %end = inttoptr i32 %n to ptr
  %small = icmp ult ptr %end, inttoptr (i32 100 to ptr)
  %limit = select i1 %small, ptr %end, ptr null
  %none = icmp eq ptr %limit, null
  br i1 %none, label %done, label %loop
loop:
  %p = phi ptr [ null, %entry ], [ %p.next, %loop ]
  %x = phi i32 [ 1, %entry ], [ %y, %loop ]
  %y = mul i32 %x, 33
  %p.next = getelementptr i8, ptr %p, i64 1
  %stop = icmp eq ptr %p.next, %limit
  br i1 %stop, label %done, label %loop
done:
  %result = phi i32 [ 0, %entry ], [ %y, %loop ]
  ret i32 %result
}

; The counter may wrap twice before it meets zero.
define i32 @odd_stride(i32 %n) {
entry:
  %first = trunc i32 %n to i8
  br label %loop
loop:
  %z = phi i8 [ %first, %entry ], [ %z.next, %loop ]
  %x = phi i32 [ 1, %entry ], [ %y, %loop ]
  %y = mul i32 %x, 33
  %z.next = add i8 %z, -3
  %more = icmp ne i8 %z.next, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %y
}

@format = constant [25 x i8] c"%x %x %x %x %x %x %x %x\0A\00"

declare i32 @printf(ptr, ...)

define i32 @main() noinline optnone {
entry:
  br label %loop
loop:
  %n = phi i32 [ 0, %entry ], [ %n.next, %loop ]
  %r0 = call i32 @only_counts(i32 %n)
  %r1 = call i32 @other_guard(i32 %n)
  %r2 = call i32 @two_ways_in(i32 %n)
  %r3 = call i32 @handed_on(i32 %n)
  %r4 = call i32 @tested_inside(i32 %n)
  %r5 = call i32 @tangled(i32 %n)
  %r6 = call i32 @from_null(i32 %n)
  %r7 = call i32 @odd_stride(i32 %n)
  call i32 (ptr, ...) @printf(ptr @format, i32 %r0, i32 %r1, i32 %r2, i32 %r3, i32 %r4, i32 %r5, i32 %r6, i32 %r7)
  %n.next = add i32 %n, 1
  %again = icmp ult i32 %n, 17
  br i1 %again, label %loop, label %done
done:
  ret i32 0
}
