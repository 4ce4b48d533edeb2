package web

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"freshet/core/fault"
	"freshet/handlers"
)

const (
	refreshEvery = 400 * time.Millisecond
	maxSockets   = 2000
	// Guests can take neither all the sockets nor all the time for drawing.
	maxForGuests, maxViewsForGuests = 1000, 100
)

var errTooManySockets = fault.New(fault.TooMany, "too many live pages are open already")

// view is a page as one kind of caller sees it.
type view struct{ page, role string }

// hub keeps open pages up to date. It draws each view again and again from the
// database, so it can miss no change, and what that costs does not depend on how
// much changes or on how many browsers show it.
type hub struct {
	draw func(context.Context, view) (status int, html []byte)

	mu        sync.Mutex
	audiences map[view]*audience
	sockets   int
	running   bool
}

// audience is the sockets that show one view.
type audience struct {
	html     []byte
	watchers map[watcher]bool
}

// watcher holds only the newest page that its socket has yet to send, so a slow
// browser skips some and holds up nothing.
type watcher chan *websocket.PreparedMessage

func (w watcher) offer(message *websocket.PreparedMessage) {
	select {
	case <-w:
	default:
	}
	w <- message
}

// join returns a watcher that starts with html, and the function that ends it.
func (h *hub) join(v view, html []byte) (watcher, func(), error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	guests := h.sockets >= maxForGuests || h.audiences[v] == nil && len(h.audiences) >= maxViewsForGuests
	if h.sockets == maxSockets || guests && v.role == handlers.RoleGuest {
		return nil, nil, errTooManySockets
	}
	if h.audiences[v] == nil {
		h.audiences[v] = &audience{html: html, watchers: map[watcher]bool{}}
	}
	a, w := h.audiences[v], make(watcher, 1)
	// The others' page, not the newer one given: the next is sent only if it differs from theirs.
	w.offer(prepare(a.html))
	a.watchers[w] = true
	if h.sockets++; !h.running {
		h.running = true
		go h.run()
	}
	return w, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.sockets--
		if delete(a.watchers, w); len(a.watchers) == 0 {
			delete(h.audiences, v)
		}
	}, nil
}

func prepare(html []byte) *websocket.PreparedMessage {
	message, _ := websocket.NewPreparedMessage(websocket.TextMessage, html) // it only writes to memory
	return message
}

// run lasts while any page is open. With very many different ones it slows down,
// so as to take no more than a third of one CPU.
func (h *hub) run() {
	for wait := refreshEvery; ; {
		time.Sleep(wait)
		began, views := time.Now(), h.views()
		if len(views) == 0 {
			return
		}
		for _, v := range views {
			h.refresh(v)
		}
		wait = min(max(refreshEvery, 2*time.Since(began)), 10*time.Second)
	}
}

func (h *hub) views() []view {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running = len(h.audiences) > 0
	return slices.Collect(maps.Keys(h.audiences))
}

func (h *hub) refresh(v view) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, html := h.draw(ctx, v) // an error page is news too
	h.mu.Lock()
	defer h.mu.Unlock()
	if a := h.audiences[v]; a != nil && len(html) > 0 && !bytes.Equal(html, a.html) {
		a.html = html
		message := prepare(html)
		for w := range a.watchers {
			w.offer(message)
		}
	}
}
