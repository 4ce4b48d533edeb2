package web

import (
	"io"
	"math"
	"net"
	"slices"
	"time"
)

// A client must take so many bytes within the stall timeout.
const pace = 256 << 10

// pacedListener drops a client that has stopped reading. A timeout on the whole
// reply would not do, since a download may take hours.
type pacedListener struct {
	net.Listener
	stall time.Duration
}

func (l pacedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return pacedConn{tcp, l.stall}, nil
	}
	return conn, err
}

type pacedConn struct {
	*net.TCPConn
	stall time.Duration
}

func (c pacedConn) extend() { _ = c.SetWriteDeadline(time.Now().Add(c.stall)) } // the write will fail too

func (c pacedConn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, pace) {
		c.extend()
		n, err := c.TCPConn.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// ReadFrom keeps a file under a single limit, or the kernel would not do the copying.
func (c pacedConn) ReadFrom(r io.Reader) (written int64, err error) {
	rest, ok := r.(*io.LimitedReader)
	if !ok {
		rest = &io.LimitedReader{R: r, N: math.MaxInt64}
	}
	for n := int64(pace); n == pace && err == nil; written, rest.N = written+n, rest.N-n {
		c.extend()
		n, err = c.TCPConn.ReadFrom(io.LimitReader(rest.R, min(rest.N, pace)))
	}
	return written, err
}
