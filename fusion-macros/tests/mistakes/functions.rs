fn half(n: i32) -> i32 {
    n / 2
}

unsafe fn peek(address: i64) -> i64 {
    unsafe { *(address as *const i64) }
}

fusion::pipeline! {
    struct Undeclared;
    from t { a: i32 };
    let b = crate::half(a);
}

fusion::pipeline! {
    struct Misspelt;
    use fn half(n: i32) -> i32;
    from t { a: i32 };
    let b = hlaf(a);
}

fusion::pipeline! {
    struct Narrowed;
    use fn half(n: i32) -> i32;
    from t { a: i64 };
    let b = half(a);
}

fusion::pipeline! {
    struct Counted;
    use fn half(n: i32) -> i32;
    from t { a: i32 };
    let b = half(a, 2);
}

fusion::pipeline! {
    struct AnotherSignature;
    use fn half(n: i64) -> i64;
    from t { a: i64 };
    let b = half(a);
}

fusion::pipeline! {
    struct Unsafe;
    use fn peek(address: i64) -> i64;
    from t { a: i64 };
    let b = peek(a);
}

fn main() {}
