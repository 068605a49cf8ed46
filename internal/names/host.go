package names

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether host, which has no port, names this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// IsSecureURL reports whether an address is HTTPS, or plain HTTP on this machine.
func IsSecureURL(address *url.URL) bool {
	return address.Scheme == "https" && address.Host != "" || address.Scheme == "http" && IsLoopback(address.Hostname())
}
