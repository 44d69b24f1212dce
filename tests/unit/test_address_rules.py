import pytest

from crawlproj.common.urls import is_private


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "127.8.0.1", "10.0.0.1", "172.31.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1"),
        *("224.0.0.1", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::"),
    ],
)
def test_addresses_off_the_public_internet(address):
    assert is_private(address)


@pytest.mark.parametrize("address", ["172.32.0.1", "2600::1", "::ffff:172.32.0.1", "64:ff9b::172.32.0.1"])
def test_public_addresses(address):
    assert not is_private(address)


def test_a_name_is_no_address():
    with pytest.raises(ValueError, match=r"a\.test"):
        is_private("a.test")
