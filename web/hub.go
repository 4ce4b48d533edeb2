package web

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"freshet/core/auth"
	"freshet/core/fault"
)

const (
	refreshEvery = 400 * time.Millisecond
	maxSockets   = 2000
	// Guests can take neither all the sockets nor all the time for rendering.
	maxForGuests, maxViewsForGuests = 1000, 100
	// Nor can one user, and all of them leave some for the admins.
	maxForUsers, maxForOneUser = 1900, 50
)

var errTooManySockets = fault.New(fault.TooMany, "too many live pages are open already")

// view is a page as one caller sees it.
type view struct {
	page   string
	caller auth.Caller
}

// hub keeps open pages up to date. It renders each view again and again from the
// database, so it can miss no change, and what that costs does not depend on how
// much changes or on how many browsers show it.
type hub struct {
	render func(context.Context, view) (status int, html []byte)

	mu         sync.Mutex
	broadcasts map[view]*broadcast
	sockets    int
	running    bool
}

// broadcast is a view's latest HTML, and the sockets that show it.
type broadcast struct {
	html        []byte
	subscribers map[subscriber]bool
}

// subscriber holds only the newest page that its socket has yet to send, so a slow
// browser skips some and holds up nothing.
type subscriber chan *websocket.PreparedMessage

func (sub subscriber) replace(message *websocket.PreparedMessage) {
	select {
	case <-sub:
	default:
	}
	sub <- message
}

func (h *hub) isFullFor(v view) bool {
	switch {
	case v.caller.IsAdmin():
		return h.sockets >= maxSockets
	case v.caller.IsGuest():
		return h.sockets >= maxForGuests || h.broadcasts[v] == nil && len(h.broadcasts) >= maxViewsForGuests
	}
	var theirs int
	for other, b := range h.broadcasts {
		if other.caller.UserID == v.caller.UserID {
			theirs += len(b.subscribers)
		}
	}
	return h.sockets >= maxForUsers || theirs >= maxForOneUser
}

// join returns a subscriber that starts with html, and the function that ends it.
func (h *hub) join(v view, html []byte) (subscriber, func(), error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.isFullFor(v) {
		return nil, nil, errTooManySockets
	}
	if h.broadcasts[v] == nil {
		h.broadcasts[v] = &broadcast{html: html, subscribers: map[subscriber]bool{}}
	}
	b, sub := h.broadcasts[v], make(subscriber, 1)
	// A late joiner starts with the others' page, even if html is newer, because the next
	// page is sent only if it differs from theirs.
	sub.replace(prepare(b.html))
	b.subscribers[sub] = true
	h.sockets++
	if !h.running {
		h.running = true
		go h.run()
	}
	return sub, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.sockets--
		delete(b.subscribers, sub)
		if len(b.subscribers) == 0 {
			delete(h.broadcasts, v)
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
	h.running = len(h.broadcasts) > 0
	return slices.Collect(maps.Keys(h.broadcasts))
}

func (h *hub) refresh(v view) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, html := h.render(ctx, v) // an error page is news too
	h.mu.Lock()
	defer h.mu.Unlock()
	if b := h.broadcasts[v]; b != nil && len(html) > 0 && !bytes.Equal(html, b.html) {
		b.html = html
		message := prepare(html)
		for sub := range b.subscribers {
			sub.replace(message)
		}
	}
}
