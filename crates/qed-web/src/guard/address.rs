//! Which addresses and names are not on the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const INTERNAL_SUFFIXES: [&str; 9] =
    ["localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Realm {
    Public,
    ThisMachine,
    /// Where clouds hand out their machines' credentials.
    Metadata,
    /// Or reserved in any other way.
    Private,
}

impl Realm {
    pub fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Public => "a public address",
            Self::ThisMachine => "this machine",
            Self::Metadata => "a link-local or metadata address",
            Self::Private => "a private or reserved address",
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [0 | 127, ..] => Self::ThisMachine,
            [169, 254, ..] | [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => Self::Metadata,
            [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..] | [224..=255, ..] => {
                Self::Private
            }
            _ if address.is_private() || address.is_documentation() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let embedded = |high: u16, low: u16| Self::of_v4((u32::from(high) << 16 | u32::from(low)).into());
        match address.segments() {
            [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Self::ThisMachine,
            // Mapped, NAT64 and 6to4 addresses lead to an IPv4 one.
            [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                embedded(high, low)
            }
            [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => Self::Metadata,
            [0x2001, ..=0x1ff | 0xdb8, ..] | [0x3fff, ..=0xfff, ..] => Self::Private,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Private,
        }
    }
}

/// `name` is in lower case, without a final dot.
pub fn is_internal(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, suffix)| INTERNAL_SUFFIXES.contains(&suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_public() {
        for (realm, addresses) in [
            (Realm::ThisMachine, "127.0.0.1 127.255.0.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 2002:7f00:1::"),
            (Realm::Metadata, "169.254.169.254 100.100.100.200 168.63.129.16 fe80::1 fd00:ec2::254 64:ff9b::a9fe:a9fe"),
            (Realm::Private, "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 198.19.0.1 203.0.113.1"),
            (Realm::Private, "224.0.0.1 255.255.255.255 fc00::1 fec0::1 ff02::1 ::10.0.0.1 2001::1 2001:db8::1"),
            (Realm::Private, "64:ff9b:1::1 ::ffff:0:a00:1"),
            (Realm::Public, "1.1.1.1 172.32.0.1 100.128.0.1 198.20.0.1 223.255.255.1 2606:4700::1 64:ff9b::101:101"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Realm::of(address.parse().unwrap()), realm, "{address}");
            }
        }
    }
}
