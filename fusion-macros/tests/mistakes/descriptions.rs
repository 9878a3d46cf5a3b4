fusion::pipeline! { struct Stage; from t { a: i64 }; fliter a > 1; }
fusion::pipeline! { struct Where; from t { a: i64 }; where a > 1; }
fusion::pipeline! { struct Semicolon; from t { a: i64 }; filter a > 1 select { a }; }
fusion::pipeline! { struct And; from t { a: i64 }; filter a > 1 and a < 9; }
fusion::pipeline! { struct Assign; from t { a: i64 }; filter a = 1; }
fusion::pipeline! { struct Descending; from t { a: i64 }; sort by a desc; }
fusion::pipeline! { struct SortKey; from t { a: i64 }; sort by a.dsec(); }
fusion::pipeline! { struct Braces; from t { a: i64 }; group by a; }
fusion::pipeline! { struct Aggregate; from t { a: i64 }; group by { a } agregate { n: count() }; }
fusion::pipeline! { struct Function; from t { a: i64 }; let b = coalecse(a, 0); }
fusion::pipeline! { struct Qualified; from t { a: i64 }; filter t.a > 1; }
fusion::pipeline! { struct Types; from t { a: i64 }; filter a == "one"; }
fusion::pipeline! { struct Parameter { least: i64 } from t { a: i64 }; filter a > self.laest; }
fusion::pipeline! { struct Type; from t { a: Strnig }; }
fusion::pipeline! { struct Unsigned; from t { a: u32 }; }

fn main() {
    let _ = (Stage, Parameter { least: 1 });
}
