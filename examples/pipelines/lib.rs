//! Pipelines for the Java API and Spark to call: see docs/java.md.

/// The first part of a code such as `NO-0150`, and the city.
fn place(code: &str, city: &str) -> Result<String, String> {
    let (country, _) = code.split_once('-').ok_or_else(|| format!("{code} has no country"))?;
    Ok(format!("{city}, {country}"))
}

fusion::pipeline! {
    /// The value of each city's large orders.
    struct LargeOrders { at_least: i64 }

    from orders { city: String, items: i64, cents: Option<i64> };
    let value = items * coalesce(cents, 0);
    filter value >= self.at_least;
    group by { city } aggregate { total: sum(value) };
    sort by city;
}

fusion::pipeline! {
    /// Where each order goes.
    struct Places;
    use fn place(code: &str, city: &str) -> Result<String, String>;

    from orders { code: String, city: String, items: i64 };
    select { place: place(code, city), items };
}

fusion::pipeline! {
    /// The tax on each order, from a day on.
    struct Taxes { since: Date, least_rate: Decimal<4, 2> }

    from orders { city: String, cents: Option<i64>, day: Date };
    filter day >= self.since;
    join { from rates { town: String, rate: Decimal<4, 2> } } on city == town;
    select { city, tax: cents * greatest(rate, self.least_rate) };
}

fusion::register_pipelines!(LargeOrders, Places, Taxes);
