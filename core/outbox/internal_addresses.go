package outbox

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

var errInternal = errors.New("it leads to a loopback, private or link-local address, which only an admin can allow")

// internalRanges adds to those that netip knows: the shared, reserved and translated ones, which may all lead inside.
var internalRanges = func() (ranges []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4
		::/96 ::ffff:0:0:0/96 64:ff9b::/96 64:ff9b:1::/48 2001::/32 2002::/16 fec0::/10`) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}()

func isInternal(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	return !ip.IsGlobalUnicast() || ip.IsPrivate() || slices.ContainsFunc(internalRanges, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// isPlainlyInternal looks up no name, since a name may lead elsewhere by the time that it is used.
func isPlainlyInternal(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return isInternal(ip)
	}
	return strings.HasSuffix("."+strings.ToLower(strings.TrimSuffix(host, ".")), ".localhost")
}

// keepPublic checks the address of each connection just before it is made. A proxy would
// hide that address, so none is used.
func keepPublic(t *http.Transport) {
	t.Proxy = nil
	t.DialContext = (&net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || isInternal(to.Addr()) {
			return errInternal
		}
		return nil
	}}).DialContext
}
