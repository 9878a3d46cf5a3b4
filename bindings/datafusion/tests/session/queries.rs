//! Random queries, from a grammar. In a rule, `<name>` stands for any form of the rule `name`.

use fastrand::Rng;

/// Each rule's name, its forms that end a branch, and its others. Semicolons part the forms.
const RULES: &[(&str, &str, &str)] = &[
    (
        "int",
        "@k; @h; @i; @l; @id; @u; 0; 1; 2; -3; 10",
        "(<int> + <int>); (<int> - <int>); (<int> * <int>); (<int> / 3); (<int> % 5); (- <int>);
        (<int> / nullif(<int>, 0)); abs(<int> % 9); (<int> & <int>); (<int> | <int>); (@l >> @k);
        (@i << 3); round(@i % 1000, -1); length(<text>); octet_length(<text>); ascii(<text>);
        strpos(<text>, <text>); date_part('<part>', <time>); (<date> - <date>); coalesce(<int>, <int>);
        greatest(<int>, <int>); nullif(<int>, <int>); CASE WHEN <bool> THEN <int> ELSE <int> END;
        CASE <int> WHEN 1 THEN <int> WHEN <int> THEN 0 END; try_cast(<text> AS INT);
        try_cast(<float> AS BIGINT); try_cast(<decimal> AS SMALLINT); try_cast(<int> AS TINYINT);
        CAST(<bool> AS INT); try_cast(<int> AS INT UNSIGNED); (SELECT max(k) FROM b)",
    ),
    (
        "float",
        "@f; @g; 0.5; 2.0; -1.25",
        "(<float> + <float>); (<float> * <float>); (<float> - <int>); (<float> / <float>);
        (<float> % 2.5); (- <float>); abs(<float>); round(<float>); round(<float>, 2); floor(<float>);
        ceil(<float>); trunc(<float>, 1); sqrt(abs(<float>)); power(<float>, 2); power(2, <float>);
        ln(<float>); log(<float>); log(2, <float>); exp(<float>); sin(<float>); signum(<float>);
        atan2(<float>, <float>); least(<float>, <float>); coalesce(<float>, 1.0); CAST(<int> AS DOUBLE);
        CAST(<decimal> AS DOUBLE); CAST(<float> AS FLOAT); try_cast(<text> AS DOUBLE);
        date_part('epoch', <time>)",
    ),
    (
        "decimal",
        "@m; @w; 1.5::DECIMAL(3, 1)",
        "(<decimal> + <decimal>); (<decimal> - <int>); (@m * <decimal>); (<decimal> / 7);
        (@m / nullif(<decimal>, 0)); (<decimal> % 0.7::DECIMAL(2, 1)); abs(<decimal>); (- <decimal>);
        round(<decimal>, 1); round(<decimal>); floor(<decimal>); ceil(<decimal>); trunc(<decimal>, 1);
        try_cast(<decimal> AS DECIMAL(6, 1)); try_cast(<float> AS DECIMAL(20, 2));
        try_cast(<text> AS DECIMAL(7, 0)); try_cast(<int> AS DECIMAL(12, 3)); coalesce(<decimal>, @m)",
    ),
    (
        "text",
        "@s; @v; @c; 'a'; ''; ' é'",
        r"(<text> || <text>); concat(<text>, <int>); concat_ws('-', <text>, <text>); upper(<text>);
        lower(<text>); trim(<text>); ltrim(<text>, <text>); rtrim(<text>); reverse(<text>);
        substr(<text>, <int> % 5); substr(<text>, @h, @k); left(<text>, <int> % 4); right(<text>, @h);
        replace(<text>, <text>, 'x'); split_part(<text>, <text>, 2); split_part(<text>, ' ', -1);
        lpad(<text>, @k + 2, <text>); rpad(<text>, 3); repeat(<text>, @k); translate(<text>, 'abé', 'xy');
        regexp_replace(<text>, '(\w) ', '\1'); regexp_replace(<text>, 'a*', '-', 'gi');
        CAST(<int> AS VARCHAR); CAST(<float> AS VARCHAR); CAST(<decimal> AS VARCHAR);
        CAST(<bool> AS VARCHAR); CAST(<time> AS VARCHAR); coalesce(<text>, 'none');
        CASE WHEN <bool> THEN <text> END; initcap(<text>)",
    ),
    (
        "date",
        "@d; DATE '2020-02-29'",
        "(<date> + INTERVAL '1 month'); (<date> - INTERVAL '1 year 36 hours'); (<date> + 3);
        CAST(<time> AS DATE); make_date(2000 + @k, @k + 1, 28)",
    ),
    (
        "time",
        "@t; @z; @d; TIMESTAMP '2020-01-31 01:02:03'",
        "<date>; date_trunc('<unit>', <time>); (<time> + INTERVAL '1 month 1 day 2 seconds');
        (@t - INTERVAL '90 minutes'); CAST(<time> AS TIMESTAMP); CAST(<time> AS TIMESTAMP(0))",
    ),
    (
        "bool",
        "@b; (@k < 2); (@i > 0); (@s <> 'a')",
        r"(<int> <compare> <int>); (<float> <compare> <float>); (<decimal> <compare> <decimal>);
        (<text> <compare> <text>); (<time> <compare> <time>); (<int> <compare> <decimal>);
        (<bool> AND <bool>); (<bool> OR <bool>); (NOT <bool>); (<bool> IS NOT TRUE); (<any> IS NULL);
        (<int> BETWEEN <int> AND 9); (<int> IN (1, 2, 7, 15, NULL)); (<text> NOT IN ('a', 'ab', <text>));
        (<text> LIKE 'a%'); (<text> NOT LIKE '%\_%'); (<text> LIKE <text>); (<text> ILIKE '_');
        (<text> ILIKE '%ßσ'); (<text> ~ '^\d|b$'); starts_with(<text>, <text>); contains(<text>, <text>);
        ends_with(<text>, 'b'); isnan(<float>); try_cast(<text> AS BOOLEAN); CAST(<int> AS BOOLEAN)",
    ),
    ("compare", "=; <>; <; <=; >; >=; IS DISTINCT FROM; IS NOT DISTINCT FROM", ""),
    ("unit", "year; quarter; month; week; day; hour; minute; second; millisecond", ""),
    ("part", "<unit>; dow; doy; isodow; microsecond", ""),
    // Which of two equal floats stands for a group is not defined.
    ("exact", "@k; @c; <int>; <decimal>; <text>; <time>; <bool>", ""),
    ("any", "<exact>; <float>", ""),
    ("small", "@k; @h; @m; @id; (<int> % 100)", ""),
    (
        "measure",
        "count(*); count(<any>); count(DISTINCT <exact>); sum(<int>); sum(<decimal>); avg(<small>);
        sum(DISTINCT <small>); min(<exact>); max(<exact>); sum(@f); bool_and(<bool>); bool_or(<bool>);
        stddev(<small>); var_pop(<small>); median(<small>); bit_xor(<int>); covar(<small>, <small>);
        corr(@id, @k); sum(<small>) FILTER (WHERE <bool>)",
        "",
    ),
    (
        "window",
        "row_number() OVER (PARTITION BY <exact> ORDER BY id); rank() OVER (ORDER BY <any> <way>);
        dense_rank() OVER (PARTITION BY k ORDER BY <exact>); cume_dist() OVER (ORDER BY <exact>);
        ntile(3) OVER (ORDER BY id); lag(<any>) OVER (ORDER BY id); lead(@i, 2, 0) OVER (ORDER BY id DESC);
        <framed> OVER (PARTITION BY <exact>); <framed> OVER (ORDER BY <exact> <way>);
        <framed> OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
        <framed> OVER (ORDER BY k <way> RANGE BETWEEN 1 PRECEDING AND CURRENT ROW)",
        "",
    ),
    ("framed", "count(<any>); sum(<small>); avg(<small>); min(<exact>); max(<exact>)", ""),
    ("way", "ASC; DESC; NULLS FIRST; DESC NULLS LAST", ""),
    ("table", "a; a; b", ""),
    ("join", "JOIN; LEFT JOIN; RIGHT JOIN; FULL JOIN", ""),
    (
        "on",
        "x.k = y.k; x.i = y.l; x.s = y.v; x.m = y.w; x.f = y.f; x.d = y.t; x.k < y.k;
        x.c IS NOT DISTINCT FROM y.c; x.k = y.k AND x.i < y.i; x.k = y.h OR x.b",
        "",
    ),
    (
        "inner",
        "k IN (SELECT h FROM b); k NOT IN (SELECT h FROM b WHERE id < 4); s NOT IN (SELECT v FROM b);
        EXISTS (SELECT 1 FROM b y WHERE <on>); NOT EXISTS (SELECT 1 FROM b y WHERE <on>);
        m > (SELECT avg(m) FROM b); id < (SELECT count(*) FROM b y WHERE y.k = x.k)",
        "",
    ),
    (
        "query",
        "SELECT id, <any> p, <any> q FROM <table> x; SELECT id, <any> p, <any> q FROM <table> x;
        SELECT id, <any> p FROM <table> x WHERE <bool>;
        SELECT id, <any> p FROM <table> x ORDER BY p <way>, id LIMIT 9 OFFSET 2;
        SELECT <measure> p, <measure> q FROM <table> x WHERE <bool>;
        SELECT <exact> p, <measure> q, <measure> r FROM <table> x GROUP BY 1;
        SELECT k, c, grouping(k) p, <measure> q FROM <table> x GROUP BY ROLLUP (k, c);
        SELECT DISTINCT <exact> p, <exact> q FROM <table> x; SELECT id, <window> p FROM <table> x;
        SELECT x.id, y.id q, <any> p FROM <table> x <join> <table> y ON <on> WHERE <bool>;
        SELECT y.k, <measure> p FROM a x <join> b y ON <on> GROUP BY y.k ORDER BY y.k;
        SELECT id FROM a x WHERE <inner>; SELECT id FROM a x WHERE <inner> OR <bool>;
        SELECT <int> p FROM a x <combine> SELECT <int> FROM b x;
        SELECT <text> p FROM a x <combine> SELECT <text> FROM b x",
        "",
    ),
    ("combine", "UNION; UNION ALL; INTERSECT; EXCEPT", ""),
];

pub fn query(random: &mut Rng) -> String {
    // The columns are those of the table `x`.
    expand("query", 3, random).replace('@', "x.")
}

fn expand(rule: &str, depth: usize, random: &mut Rng) -> String {
    let (_, ends, others) = RULES.iter().find(|own| own.0 == rule).unwrap();
    let goes_on = !others.is_empty() && random.usize(..=depth) > 0;
    let forms: Vec<&str> = if goes_on { others } else { ends }.split(';').collect();
    let (mut rest, mut text) = (random.choice(forms).unwrap().trim(), String::new());
    while let Some((before, after)) = rest.split_once('<') {
        text += before;
        match after.split_once('>').filter(|(name, _)| RULES.iter().any(|own| own.0 == *name)) {
            Some((name, after)) => {
                text += &expand(name, depth - usize::from(goes_on), random);
                rest = after;
            }
            None => {
                text.push('<');
                rest = after;
            }
        }
    }
    text + rest
}
