//! Which region a request goes to.

use reqwest::Url;

use crate::Failure;
use crate::models::Variables;

const DEFAULT: &str = "us-east-1";
/// How the id of a cross-region inference profile starts, how the regions that serve it do, and one of them.
const GEOGRAPHIES: [(&str, &str, &str); 7] = [
    ("us.", "us-", DEFAULT),
    ("us-gov.", "us-gov-", "us-gov-west-1"),
    ("eu.", "eu-", "eu-central-1"),
    ("apac.", "ap-", "ap-northeast-1"),
    ("jp.", "ap-northeast-", "ap-northeast-1"),
    ("au.", "ap-southeast-", "ap-southeast-2"),
    ("in.", "ap-south-", "ap-south-1"),
];

/// Gives the region to sign for, and moves `url` there if it is AWS's public endpoint.
pub(super) fn settle(url: &mut Url, variables: Variables<'_>, profile: Option<&str>) -> Result<String, Failure> {
    let host = url.host_str().unwrap_or_default();
    let of_host = host.split('.').skip_while(|label| !label.starts_with("bedrock-runtime")).nth(1);
    let of_host = of_host.filter(|_| host.ends_with(".amazonaws.com"));
    let is_public = of_host.is_some_and(|region| host == format!("bedrock-runtime.{region}.amazonaws.com"));
    if let Some(region) = of_host.filter(|_| !is_public) {
        return Ok(region.to_owned());
    }

    let model = url.path().rsplit('/').nth(1).unwrap_or_default();
    let of_arn = model.strip_prefix("arn%3A").and_then(|rest| rest.split("%3A").nth(2)).filter(|name| !name.is_empty());
    let of_variable = variables.get("AWS_REGION").or_else(|| variables.get("AWS_DEFAULT_REGION"));
    let chosen = of_arn.or(of_variable.as_deref()).or(of_host.filter(|&region| region != DEFAULT));
    let (_, area, home) = GEOGRAPHIES.into_iter().find(|(id, ..)| model.starts_with(id)).unwrap_or(("", "", DEFAULT));
    let region = chosen.or(profile.filter(|region| region.starts_with(area))).unwrap_or(home).trim().to_lowercase();

    let invalid = || Failure::fatal(format!("`{region}` is not an AWS region"));
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(invalid());
    }
    if is_public {
        let fips = variables.get("AWS_USE_FIPS_ENDPOINT").is_some_and(|on| on.eq_ignore_ascii_case("true"));
        let host = format!("bedrock-runtime{}.{region}.amazonaws.com", if fips { "-fips" } else { "" });
        url.set_host(Some(&host)).map_err(|_| invalid())?;
    }
    Ok(region)
}
