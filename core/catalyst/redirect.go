package catalyst

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"

	"freshet/core/fetch"
)

const idlePerHost = 128

var (
	errRedirected = errors.New("the server redirects; set its URL to the one it has moved to")
	errPrivate    = errors.New("the server redirects to another host with a private address")

	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
)

func refuseRedirects(*http.Request, []*http.Request) error { return errRedirected }

// transport keeps a server from steering us into our own network. The address
// is checked as it is dialled, so a name cannot change its meaning in between.
type transport struct{ configured, public *http.Transport }

func newTransport() transport {
	configured := fetch.NewTransport(idlePerHost)
	configured.ReadBufferSize = 16 << 10 // a small file and its header in one read
	public := configured.Clone()
	public.Proxy, public.DialContext = nil, (&net.Dialer{Control: refusePrivate}).DialContext
	return transport{configured, public}
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	if strings.EqualFold(request.URL.Hostname(), first.URL.Hostname()) {
		return t.configured.RoundTrip(request)
	}
	return t.public.RoundTrip(request)
}

func refusePrivate(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if ip := target.Addr().Unmap(); err != nil || !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip) {
		return errPrivate
	}
	return nil
}
