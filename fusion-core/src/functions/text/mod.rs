//! Functions that search, build, convert and parse strings.

mod building;
mod charsets;
mod digests;
mod encodings;
mod formats;
mod json;
mod letters;
mod md5;
mod parse;
mod pictures;
mod print;
mod regex;
mod searching;
mod similarity;
mod url;

use super::Definition;

pub(super) const FAMILIES: &[&[Definition]] = &[
    parse::FUNCTIONS,
    print::FUNCTIONS,
    formats::FUNCTIONS,
    pictures::FUNCTIONS,
    searching::FUNCTIONS,
    building::FUNCTIONS,
    letters::FUNCTIONS,
    similarity::FUNCTIONS,
    regex::FUNCTIONS,
    regex::lists::FUNCTIONS,
    encodings::FUNCTIONS,
    charsets::FUNCTIONS,
    digests::FUNCTIONS,
    url::FUNCTIONS,
    json::FUNCTIONS,
];
