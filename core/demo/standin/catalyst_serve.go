package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// CatalystFault is what goes wrong with one request. The zero value is nothing.
type CatalystFault struct {
	Status  int  // answer with this instead
	Corrupt bool // change a byte of the content
	CutOff  bool // close the connection after half of the body
	Stall   bool // send nothing until the path is mended or the client leaves
}

// CatalystHook chooses the fault of a request. Hooks run concurrently and may block.
type CatalystHook func(r *http.Request) CatalystFault

// catalystFaults counts a Catalyst's requests, and chooses what goes wrong with each.
type catalystFaults struct {
	mu       sync.Mutex
	breaks   []*catalystBreak
	hook     CatalystHook
	requests map[string]int
}

type catalystBreak struct {
	text   string
	fault  CatalystFault
	mended chan struct{}
}

// Break gives a fault to every request whose path holds the text, until mended.
func (c *catalystFaults) Break(text string, fault CatalystFault) (mend func()) {
	broken := &catalystBreak{text, fault, make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.breaks = append(c.breaks, broken)
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.breaks = slices.DeleteFunc(c.breaks, func(b *catalystBreak) bool { return b == broken })
		close(broken.mended)
	})
}

// Intercept asks hook about each request that no Break covers. Nil removes it.
func (c *catalystFaults) Intercept(hook CatalystHook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// Requests returns how many requests there were for paths that hold the text.
func (c *catalystFaults) Requests(text string) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path, n := range c.requests {
		if strings.Contains(path, text) {
			count += n
		}
	}
	return count
}

func (c *Catalyst) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault := c.faultOf(r)
	status, body := c.answer(r, fault)
	if fault.Corrupt && len(body) > 0 {
		body = slices.Clone(body)
		body[len(body)/2] ^= 0x80
	}
	w.Header().Set("Content-Type", "application/json")
	if hash, isFile := strings.CutPrefix(r.URL.Path, CatalystPath+"/contents/"); isFile && status == http.StatusOK {
		body = c.asFile(w.Header(), hash, body)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	if fault.CutOff {
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(body)
}

// faultOf counts a request, and waits while it is stalled.
func (c *catalystFaults) faultOf(r *http.Request) CatalystFault {
	broken, hook := c.arrive(r.URL.Path)
	if broken.mended == nil && hook != nil {
		broken.fault = hook(r)
	}
	if broken.fault.Stall {
		select {
		case <-broken.mended:
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	return broken.fault
}

func (c *catalystFaults) arrive(path string) (catalystBreak, CatalystHook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests[path]++
	for _, broken := range c.breaks {
		if strings.Contains(path, broken.text) {
			return *broken, nil
		}
	}
	return catalystBreak{}, c.hook
}

func (c *Catalyst) answer(r *http.Request, fault CatalystFault) (status int, body []byte) {
	hash, isFile := strings.CutPrefix(r.URL.Path, CatalystPath+"/contents/")
	switch {
	case fault.Status != 0:
		return catalystError(fault.Status, http.StatusText(fault.Status))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return catalystError(http.StatusMethodNotAllowed, "only GET and HEAD are served")
	case isFile:
		return c.content(hash)
	case r.URL.Path == CatalystPath+"/snapshots":
		return c.snapshotList()
	case r.URL.Path == CatalystPath+"/pointer-changes":
		return c.pointerChanges(r.URL.Query())
	}
	return catalystError(http.StatusNotFound, "no such route")
}

func (c *Catalyst) content(hash string) (status int, body []byte) {
	c.mu.Lock()
	file, denied := c.files[hash], c.denied[hash]
	c.mu.Unlock()
	if file == nil || denied {
		return catalystError(http.StatusNotFound, "no such content")
	}
	return http.StatusOK, file()
}

func (c *Catalyst) asFile(header http.Header, hash string, content []byte) []byte {
	header.Set("Content-Type", "application/octet-stream")
	header.Set("ETag", `"`+hash+`"`)
	c.mu.Lock()
	compress := c.gzip
	c.mu.Unlock()
	if !compress {
		return content
	}
	header.Set("Content-Encoding", "gzip")
	var packed bytes.Buffer
	out, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression) // to memory
	_, _ = out.Write(content)
	_ = out.Close()
	return packed.Bytes()
}

func (c *Catalyst) snapshotList() (status int, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.snapshots == nil {
		return catalystError(http.StatusServiceUnavailable, "the snapshots are not built yet")
	}
	body, _ = json.Marshal(c.snapshots) // of plain values
	return http.StatusOK, body
}

func catalystError(status int, message string) (int, []byte) {
	text, _ := json.Marshal(message)
	return status, fmt.Appendf(nil, `{"error":%s}`, text)
}

// change is a row of the pointer changes.
type change struct {
	number    int
	localTime int64
	entity    *Entity
	row       string // served in place of the entity's, if set
}

func byLocalTime(a, b change) int {
	return compareKeys(a.localTime, a.entity.ID, b.localTime, b.entity.ID)
}

func compareKeys(aTime int64, aID string, bTime int64, bID string) int {
	if aTime != bTime {
		return cmp.Compare(aTime, bTime)
	}
	return strings.Compare(strings.ToLower(aID), strings.ToLower(bID))
}

// changesQuery is a request for pointer changes. A from of 0 is absent.
type changesQuery struct {
	from          int64
	lastID        string
	offset, limit int
	ascending     bool
}

func parseChangesQuery(values url.Values, pageSize int) (changesQuery, error) {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(values.Get(name), 10, 64)
		return n
	}
	order, field := values.Get("sortingOrder"), values.Get("sortingField")
	q := changesQuery{
		from: number("from"), lastID: values.Get("lastId"), ascending: order == "ASC",
		offset: max(int(number("offset")), 0), limit: int(number("limit")),
	}
	if q.limit < 1 || q.limit > pageSize {
		q.limit = pageSize
	}
	switch {
	case !slices.Contains([]string{"", "ASC", "DESC"}, order):
		return q, fmt.Errorf("unknown sortingOrder %q", order)
	case field != "" && field != "local_timestamp", values.Has("to"), values.Has("entityType"):
		return q, errors.New("to, entityType and any sortingField but local_timestamp are not played")
	case q.offset > 5000:
		return q, fmt.Errorf("offset %d is above 5000", q.offset)
	}
	return q, nil
}

func (q changesQuery) matches(c change) bool {
	if q.ascending && q.from != 0 && q.lastID != "" {
		return compareKeys(c.localTime, c.entity.ID, q.from, q.lastID) > 0
	}
	return c.localTime >= q.from
}

// rows returns a page before the deny list is applied, and whether more follow.
func (q changesQuery) rows(all []change) (page []change, more bool) {
	inOrder, skip := slices.Backward(all), q.offset
	if q.ascending {
		inOrder = slices.All(all)
	}
	for _, c := range inOrder {
		switch {
		case !q.matches(c):
		case skip > 0:
			skip--
		case len(page) == q.limit:
			return page, true
		default:
			page = append(page, c)
		}
	}
	return page, false
}

func (c *Catalyst) pointerChanges(values url.Values) (status int, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q, err := parseChangesQuery(values, c.pageSize)
	if err != nil {
		return catalystError(http.StatusBadRequest, err.Error())
	}
	page, more := q.rows(c.changes)
	page = slices.DeleteFunc(page, func(row change) bool { return c.denied[row.entity.ID] })
	return http.StatusOK, fmt.Appendf(appendDeltas([]byte(`{"deltas":[`), page),
		`],"filters":{"entityTypes":[],"from":%d,"includeAuthChain":false},"pagination":{"offset":%d,"limit":%d,"moreData":%t}}`,
		q.from, q.offset, q.limit, more)
}

func appendDeltas(to []byte, page []change) []byte {
	for i, row := range page {
		if i > 0 {
			to = append(to, ',')
		}
		if row.row != "" {
			to = append(to, row.row...)
		} else {
			to = row.entity.appendDelta(to, row.number, row.localTime)
		}
	}
	return to
}
