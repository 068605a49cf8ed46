package names

import (
	"net/netip"
	"strings"
)

// IsLoopback reports whether host, which has no port, names this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
