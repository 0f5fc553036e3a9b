; What the functions of graphs.rs call, and what calls them.

@hash = global i32 1
@ticks = global i32 0
@format = constant [4 x i8] c"%u\0A\00"
@_ZTIi = external constant ptr

declare i32 @printf(ptr, ...)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()

define i32 @risky(i32 %x) {
  %rest = urem i32 %x, 5
  %fails = icmp eq i32 %rest, 3
  br i1 %fails, label %throw, label %fine
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
fine:
  %result = add i32 %x, 11
  ret i32 %result
}

define i1 @now_and_then() {
  %old = load i32, ptr @ticks
  %new = add i32 %old, 1
  store i32 %new, ptr @ticks
  %rest = urem i32 %new, 3
  %again = icmp ne i32 %rest, 0
  ret i1 %again
}

; Prints a hash of what the function does with 0 to 9.
define void @try(ptr %function) {
entry:
  store i32 1, ptr @hash
  store i32 0, ptr @ticks
  br label %loop
loop:
  %n = phi i32 [ 0, %entry ], [ %next, %loop ]
  %result = call i32 %function(i32 %n)
  %old = load i32, ptr @hash
  %scaled = mul i32 %old, 33
  %new = add i32 %scaled, %result
  store i32 %new, ptr @hash
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, 10
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  %printed = call i32 (ptr, ...) @printf(ptr @format, i32 %new)
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
