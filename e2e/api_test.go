package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"freshet/core/testenv"
)

var client = &http.Client{Transport: &http.Transport{}, Timeout: 2 * time.Minute}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func send(ctx context.Context, method, address string, form url.Values) (reply, error) {
	if form == nil {
		return sendBody(ctx, method, address, "", nil)
	}
	return sendBody(ctx, method, address, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

func sendBody(ctx context.Context, method, address, contentType string, content io.Reader) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, content)
	if err != nil {
		return reply{}, err
	}
	if content != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, body}, err
}

// call returns the body of a request that must succeed.
func call(tb testing.TB, method, address string, form url.Values) []byte {
	tb.Helper()
	r, err := send(tb.Context(), method, address, form)
	check(tb, err)
	if r.status != http.StatusOK {
		tb.Fatalf("%s %s: %d %s", method, address, r.status, r.body)
	}
	return r.body
}

func get(tb testing.TB, address string) []byte {
	tb.Helper()
	return call(tb, http.MethodGet, address, nil)
}

func download(tb testing.TB, address string) string {
	tb.Helper()
	return tempFile(tb, "served.osm.pbf", get(tb, address))
}

func decode[T any](tb testing.TB, body []byte) (value T) {
	tb.Helper()
	if err := json.Unmarshal(body, &value); err != nil {
		tb.Fatalf("%v in %.300s", err, body)
	}
	return value
}

// task has the fields of the API's task that the tests look at.
type task struct {
	ID, Sequence, Version, Size, UpdateInterval int64
	DiskBytes, StoredVersion                    int64
	Name, Coverage, State, Error, Warning       string
	URL, VersionURL, ReplicationURL             string
	Sources                                     []string
	Exact                                       bool
	DataTimestamp, LastChecked, LastUpdated     time.Time
}

func (s *server) taskURL(t task) string { return fmt.Sprintf("%s/api/tasks/%d", s.url, t.ID) }

// add makes a task that is updated only when asked.
func (s *server) add(name, coverage, strategy string) task {
	s.tb.Helper()
	form := url.Values{"name": {name}, "coverage": {coverage}, "strategy": {strategy}, "updateInterval": {"86400"}}
	return decode[task](s.tb, call(s.tb, http.MethodPost, s.url+"/api/tasks", form))
}

func (s *server) ask(tasks ...task) {
	s.tb.Helper()
	for _, t := range tasks {
		call(s.tb, http.MethodPost, s.taskURL(t)+"/update", nil)
	}
}

// await returns the task once it is as wanted.
func (s *server) await(t task, wanted string, is func(task) bool) task {
	s.tb.Helper()
	testenv.Eventually(s.tb, func() string {
		if t = decode[[]task](s.tb, get(s.tb, s.taskURL(t)))[0]; t.State == "failed" {
			s.tb.Fatalf("task %s failed: %s", t.Name, t.Error)
		}
		return testenv.Unless(is(t), "want %s; task %s is %s at sequence %d, version %d. %s", wanted, t.Name, t.State, t.Sequence, t.Version, t.Error)
	})
	return t
}

// reach waits until the tasks are current with a planet diff, and rereads them.
func (s *server) reach(sequence int64, tasks []task) {
	s.tb.Helper()
	for i, t := range tasks {
		tasks[i] = s.await(t, fmt.Sprint("sequence ", sequence), func(t task) bool { return t.Sequence == sequence })
	}
}

// settle waits until the tasks have their files and have asked the feed.
func (s *server) settle(tasks []task) {
	s.tb.Helper()
	for i, t := range tasks {
		tasks[i] = s.await(t, "it ready", func(t task) bool { return t.State == "ready" && !t.LastChecked.IsZero() })
	}
}

// update moves the feed's head, and returns how long the tasks take to follow.
func (s *server) update(planet *feed, sequence int64, tasks []task) time.Duration {
	s.tb.Helper()
	planet.moveHead(sequence)
	began := time.Now()
	s.ask(tasks...)
	s.reach(sequence, tasks)
	return time.Since(began)
}

// mustServe fails unless the task's file holds the same objects as want.
func (s *server) mustServe(t task, want string) {
	s.tb.Helper()
	got := download(s.tb, t.URL)
	defer os.Remove(got)
	mustMatch(s.tb, fmt.Sprintf("task %s at sequence %d", t.Name, t.Sequence), got, want)
}
