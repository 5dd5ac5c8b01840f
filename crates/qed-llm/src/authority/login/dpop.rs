//! Proof of holding the key that a refresh token is bound to (RFC 9449). The key is stored as a JWK.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

/// ring exports a key only as PKCS#8, where the private scalar has a fixed place.
const SCALAR: std::ops::Range<usize> = 36..68;
const UNCOMPRESSED_POINT: u8 = 4;

pub fn new_key() -> Option<Value> {
    let random = SystemRandom::new();
    let document = EcdsaKeyPair::generate_pkcs8(&ES256, &random).ok()?;
    let pair = EcdsaKeyPair::from_pkcs8(&ES256, document.as_ref(), &random).ok()?;
    let (x, y) = pair.public_key().as_ref().get(1..)?.split_at_checked(32)?;
    let [x, y, d] = [x, y, document.as_ref().get(SCALAR)?].map(|part| BASE64.encode(part));
    Some(json!({"kty": "EC", "crv": "P-256", "x": x, "y": y, "d": d}))
}

/// `None` if `key` is no P-256 key.
pub fn proof(key: &Value, claims: &Value) -> Option<String> {
    let part = |name: &str| BASE64.decode(key[name].as_str()?).ok();
    let public = [vec![UNCOMPRESSED_POINT], part("x")?, part("y")?].concat();
    let random = SystemRandom::new();
    let pair = EcdsaKeyPair::from_private_key_and_public_key(&ES256, &part("d")?, &public, &random).ok()?;
    let jwk = json!({"kty": "EC", "crv": "P-256", "x": key["x"], "y": key["y"]});
    let header = json!({"typ": "dpop+jwt", "alg": "ES256", "jwk": jwk});
    let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    Some(format!("{signed}.{}", BASE64.encode(pair.sign(&random, signed.as_bytes()).ok()?)))
}
