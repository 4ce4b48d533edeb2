package e2e

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// delayed returns an endpoint whose round trips to the given one take longer. It
// relays bytes instead of requests, to take little CPU from what is measured.
func delayed(tb testing.TB, endpoint string, latency time.Duration) string {
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	check(tb, err)
	tb.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				if far, err := new(net.Dialer).DialContext(tb.Context(), "tcp", strings.TrimPrefix(endpoint, "http://")); err == nil {
					go relayLate(far, near, latency)
					_, _ = io.Copy(near, far) // until either side leaves
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

// relayLate reads on while earlier bytes wait, so a long body is delayed only once.
func relayLate(to io.WriteCloser, from io.Reader, latency time.Duration) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	parcels := make(chan parcel, 64)
	defer close(parcels)
	go func() {
		defer to.Close()
		for p := range parcels {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices a failure
		}
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if parcels <- (parcel{bytes.Clone(buffer[:n]), time.Now().Add(latency)}); err != nil {
			return
		}
	}
}
