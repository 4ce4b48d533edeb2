package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/core/db/dbtest"
	"freshet/core/testenv"
)

func beside(pbfURL, ending string) string { return strings.TrimSuffix(pbfURL, ".osm.pbf") + ending }

// mustAnswer takes headers as names and values in turn.
func mustAnswer(t *testing.T, status int, method, address string, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, http.NoBody)
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Transport.RoundTrip(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s %s %q: got %d %.300q, %v; want %d", method, address, headers, response.StatusCode, body, err, status)
	}
	return reply{status, response.Header, body}
}

var exportsMade = regexp.MustCompile(`freshet_exports_total\{result="made"\} (\d+)`)

func (s *server) madeFiles() int {
	s.tb.Helper()
	made, err := strconv.Atoi(string(exportsMade.FindSubmatch(get(s.tb, s.url+"/metrics"))[1]))
	check(s.tb, err)
	return made
}

// getAtOnce returns the bytes that all the addresses give, each asked several times.
func getAtOnce(t *testing.T, addresses ...string) []byte {
	t.Helper()
	replies := make([]reply, 4*len(addresses))
	var all sync.WaitGroup
	for i := range replies {
		all.Go(func() { replies[i], _ = send(t.Context(), http.MethodGet, addresses[i%len(addresses)], nil) })
	}
	all.Wait()
	for _, r := range replies {
		if r.status != http.StatusOK || !bytes.Equal(r.body, replies[0].body) {
			t.Fatalf("got %d %.200q, unlike the first reply or not a file", r.status, r.body)
		}
	}
	return replies[0].body
}

func serveCapital(t *testing.T, name string, settings ...string) (s *server, first task, advance func(n int) task) {
	w := smallWorld(t)
	up := w.host(t)
	s = serve(t, up, settings...)
	tasks := []task{s.add(name, capital.poly(), smart)}
	s.settle(tasks)
	return s, tasks[0], func(n int) task {
		s.update(up.planet, w.sequence(n), tasks)
		return tasks[0]
	}
}

func TestAGISFileIsMadeOnceAndServedAsThePBFIs(t *testing.T) {
	t.Parallel()
	s, first, advance := serveCapital(t, "a-v2")
	address, pbf := beside(first.URL, ".gpkg"), mustAnswer(t, 200, "HEAD", first.URL)
	mustAnswer(t, 304, "GET", address, "If-Modified-Since", pbf.header.Get("Last-Modified"))
	if made := s.madeFiles(); made != 0 {
		t.Errorf("a 304 made %d files", made)
	}
	file := getAtOnce(t, address, beside(first.VersionURL, ".gpkg"))
	if made := s.madeFiles(); made != 1 {
		t.Errorf("the file was made %d times", made)
	}
	s.kill()
	s.start()
	head := mustAnswer(t, 200, "HEAD", address).header
	etag := head.Get("ETag")
	if head.Get("Content-Length") != strconv.Itoa(len(file)) || head.Get("Content-Disposition") != "attachment; filename=1_a-v2.gpkg" || s.madeFiles() != 0 {
		t.Errorf("after a restart %d files were made, and the headers are %v", s.madeFiles(), head)
	}
	mustAnswer(t, 304, "GET", address, "If-None-Match", etag)
	if part := mustAnswer(t, 206, "GET", address, "Range", "bytes=100-4999", "If-Range", etag); !bytes.Equal(part.body, file[100:5000]) {
		t.Error("the range is not that of the file")
	}

	second := advance(6)
	mustAnswer(t, 412, "GET", address, "If-Match", etag)
	if newer := mustAnswer(t, 200, "GET", address, "Range", "bytes=100-", "If-Range", etag); second.Version != 2 || bytes.Equal(newer.body, file) {
		t.Errorf("version %d gives the first file", second.Version)
	}
	check(t, os.RemoveAll(filepath.Join(s.dataDir, "exports", "1")))
	if again := getAtOnce(t, beside(first.VersionURL, ".gpkg"), address+"?at="+first.DataTimestamp.Format(time.RFC3339)); !bytes.Equal(again, file) {
		t.Error("the first version's file was made again with other bytes")
	}
	for name, status := range map[string]int{
		"1_a.gpkg": 404, "1_a-v1.osm.pbf": 404, "1_a-v2-v1.osm.pbf": 200, "1_a-v2.poly": 200, "1_a-v2-v9.gpkg": 404, "1_a-v2.shp": 404,
		"1_a-v2.gpkg?at=2001-01-01": 404, "1_a-v2.gpkg?at=noon": 400, "1_a-v2.gpkg?themes=roads": 400,
	} {
		mustAnswer(t, status, "GET", s.url+"/data/"+name)
	}
	call(t, http.MethodDelete, s.taskURL(first), nil)
	if left := s.files("exports/*", "nodes/*/exports/*"); len(left) > 0 {
		t.Errorf("a deleted task left %q", left)
	}
}

type servedFeatures struct {
	Features []struct{ Properties object }
}

// countWith returns how many of a GeoJSON file's features have a tag, and how many do not.
func countWith(t *testing.T, address, key string) (with, without int) {
	t.Helper()
	for _, f := range decode[servedFeatures](t, get(t, address)).Features {
		if f.Properties[key] != nil {
			with++
		} else {
			without++
		}
	}
	return with, without
}

func TestThemesAndEachVersionsFilterChooseTheFeatures(t *testing.T) {
	t.Parallel()
	s, whole, _ := serveCapital(t, "town", "FRESHET_OSM_EXPORT_CACHE=1KB")
	address := beside(whole.URL, ".geojson")
	highways, others := countWith(t, address, "highway")
	if roads, rest := countWith(t, address+"?theme=roads", "highway"); roads == 0 || rest >= others/2 {
		t.Errorf("roads has %d highways and %d others, of %d and %d", roads, rest, highways, others)
	}
	getAtOnce(t, address+"?theme=Roads,+HEALTH", address+"?theme=health&theme=roads")
	if refusal := mustAnswer(t, 400, "GET", address+"?theme=rodes"); !bytes.Contains(refusal.body, []byte("buildings")) {
		t.Errorf("the refusal does not name the themes: %s", refusal.body)
	}
	versions := []task{whole}
	for _, filter := range []string{"w/highway", "w/building"} {
		call(t, http.MethodPatch, s.taskURL(whole), url.Values{"filter": {filter}})
		versions = append(versions, s.await(whole, "a new version", func(now task) bool { return now.Version > int64(len(versions)) }))
	}
	if with, without := countWith(t, beside(whole.VersionURL, ".geojson"), "highway"); with != highways || without != others {
		t.Errorf("the unfiltered version now has %d highways and %d others", with, without)
	}
	for i, key := range []string{"highway", "building"} {
		if with, without := countWith(t, beside(versions[i+1].VersionURL, ".geojson"), key); with == 0 || without > 0 {
			t.Errorf("%d features have the tag %s, and %d lack it", with, key, without)
		}
	}
	if kept := s.files("exports/*/*.geojson"); len(kept) > 2 {
		t.Errorf("past its budget the cache has %q", kept)
	}
}

func TestThePagesLeadToAFileAndListWhatItLacks(t *testing.T) {
	t.Parallel()
	s, _, _ := serveCapital(t, "town")
	town := s.add("cut", capital.poly(), completeWays) // which leaves boundaries open
	s.settle([]task{town})
	page, next := fmt.Sprintf("%s/tasks/%d", s.url, town.ID), "?format=parquet&theme=water&theme=boundaries"
	testenv.Eventually(t, func() string {
		_, next, _ = strings.Cut(mustAnswer(t, 200, "GET", page+"/file"+next).header.Get("Refresh"), "url=")
		return testenv.Unless(!strings.HasPrefix(next, "?"), "the page goes on to %s", next)
	})
	if !bytes.HasPrefix(get(t, next), []byte("PAR1")) || s.madeFiles() != 1 {
		t.Errorf("%s is no Parquet file, or one of %d", next, s.madeFiles())
	}
	report := decode[struct {
		Count       int
		Unassembled []object
	}](t, get(t, s.taskURL(town)+"/unassembled?theme=boundaries,water"))
	if report.Count == 0 || len(report.Unassembled) != report.Count || s.madeFiles() != 1 {
		t.Fatalf("after %d files the report is %+v", s.madeFiles(), report)
	}
	first := report.Unassembled[0]
	if link := fmt.Sprintf("openstreetmap.org/%s/%.0f", first["osm_type"], first["osm_id"]); !bytes.Contains(get(t, page), []byte(link)) {
		t.Errorf("the task's page lacks %s", link)
	}
}

func TestGDALKeepsToOneVersionWhileNewOnesAppear(t *testing.T) {
	t.Parallel()
	s, first, advance := serveCapital(t, "town")
	target, err := url.Parse(s.url)
	check(t, err)
	proxy, step := httputil.NewSingleHostReverseProxy(target), 0
	var mu sync.Mutex
	proxy.ModifyResponse = func(r *http.Response) error { // the file changes behind each reply
		mu.Lock()
		defer mu.Unlock()
		if r.StatusCode < http.StatusBadRequest && step < 24 {
			step += 4
			advance(step)
		}
		return nil
	}
	front := strings.Replace(beside(first.URL, ".gpkg"), s.url, hostHandler(t, proxy), 1)
	features := func(source string) string {
		_, layers, _ := strings.Cut(testenv.Run(t, "ogrinfo", "-ro", "-al", "-q", source), "Layer name")
		return layers
	}
	for _, query := range []string{"", "?theme=roads"} {
		want := tempFile(t, "want.gpkg", get(t, beside(first.URL, ".gpkg")+query))
		if got := features("/vsicurl/" + front + query); got != features(want) || !strings.Contains(got, "LINESTRING") {
			t.Errorf("with %q GDAL read other features than the version had at which it began", query)
		}
		if bytes.Equal(get(t, beside(first.URL, ".gpkg")+query), readFile(t, want)) {
			t.Errorf("with %q the file did not change meanwhile", query)
		}
	}
	mustAnswer(t, 404, "GET", beside(first.VersionURL, ".gpkg?X-Amz-Signature=another"))
}

func TestAnnouncementsAndStoresIncludeGISFilesOrSayWhyNot(t *testing.T) {
	t.Parallel()
	type file struct{ URL, VersionURL, Path, Error string }
	type message struct {
		Store string
		Files map[string]file
	}
	folder, bodies := t.TempDir(), make(chan []byte, 99)
	hook := hostHandler(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	next := func() message {
		testenv.Eventually(t, func() string { return testenv.Unless(len(bodies) > 0, "no message") })
		return decode[message](t, <-bodies)
	}
	s, town, advance := serveCapital(t, "town", "FRESHET_STORES=site="+folderURL(folder), fmt.Sprintf("FRESHET_DESTINATIONS={ci = {webhook = %q, secret = 'a long random string'}}", hook))
	if got, want := next().Files["parquet"], (file{URL: beside(town.URL, ".parquet"), VersionURL: beside(town.VersionURL, ".parquet")}); got != want || s.madeFiles() > 0 {
		t.Errorf("with %d files made, got %+v, want %+v", s.madeFiles(), got, want)
	}
	call(t, http.MethodPatch, s.taskURL(town), url.Values{"store": {"site"}, "formats": {"gpkg"}})
	stored := next().Files["gpkg"]
	if stored.Path != "1_town.gpkg" || !bytes.Equal(readFile(t, filepath.Join(folder, stored.Path)), get(t, stored.VersionURL)) {
		t.Errorf("the store does not have %+v", stored)
	}

	blocked := filepath.Join(s.dataDir, "exports", "1")
	check(t, os.RemoveAll(blocked))
	check(t, os.WriteFile(blocked, nil, 0o600))
	town = advance(6)
	if failed := next().Files["gpkg"]; failed.Error == "" || failed.Path != "" || strings.Contains(failed.Error, s.dataDir) {
		t.Errorf("a file that could not be made is announced as %+v", failed)
	}
	if !bytes.Equal(readFile(t, filepath.Join(folder, "1_town.osm.pbf")), get(t, town.URL)) {
		t.Error("the PBF was held back")
	}
}

func TestNodesShareGISFiles(t *testing.T) {
	t.Parallel()
	database := "FRESHET_DATABASE_URL=" + dbtest.PostgresURL(t)
	one, town, _ := serveCapital(t, "town", database)
	other := serve(t, smallWorld(t).host(t), database, "FRESHET_DATA_DIR="+one.dataDir, "FRESHET_PUBLIC_URL="+one.url)
	address := beside(town.URL, ".parquet")
	getAtOnce(t, address, strings.Replace(address, one.url, other.url, 1))
	if made := one.madeFiles() + other.madeFiles(); made != 1 {
		t.Errorf("the file was made %d times", made)
	}
}
