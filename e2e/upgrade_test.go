package e2e

import (
	"bytes"
	"fmt"
	"os/exec"

	"freshet/core/testenv"
)

// mustServeReadably checks that the first task still has the file that a release
// stored, and comes to serve its objects so that osmosis and osmconvert read them.
func (s *server) mustServeReadably(stored string) {
	t, served := s.tb, task{ID: 1}
	t.Helper()
	version := inspect(t, stored).Header.Option.Sequence
	if !bytes.Equal(get(t, fmt.Sprintf("%s/data/1_plot-v%d.osm.pbf", s.url, version)), readFile(t, stored)) {
		t.Error("the stored version has changed")
	}
	var file string
	copied := outFile(t)
	testenv.Eventually(t, func() string {
		served = decode[[]task](t, get(t, s.taskURL(served)))[0]
		file = download(t, served.VersionURL)
		out, err := exec.CommandContext(t.Context(), testenv.Program(t, "osmosis"), "-q", "--read-pbf", file, "--write-pbf", copied).CombinedOutput()
		return testenv.Unless(err == nil, "osmosis: %v: %s", err, out)
	})
	mustMatch(t, "the newest file", file, stored)
	mustMatch(t, "osmosis's copy", copied, stored)
	copied = outFile(t)
	testenv.Run(t, "osmconvert", file, "-o="+copied)
	mustMatch(t, "osmconvert's copy", copied, stored)
	for version++; version <= served.Version; version++ {
		if entries := osmium(t, "cat", "-f", "opl", ownDiff(t, served, version)); entries != "" {
			t.Errorf("diff %d is not empty: %s", version, entries)
		}
	}
}

// mustLeadOnFrom checks that the first task's feed leads from a file to the newest.
func (s *server) mustLeadOnFrom(old string) {
	t := s.tb
	t.Helper()
	changes := get(t, fmt.Sprintf("%s/replication/1/changes.osc.gz?from=%d", s.url, inspect(t, old).Header.Option.Sequence))
	mustHoldTheSame(t, "the old file with the changes", osmiumApply(t, old, tempFile(t, "changes.osc.gz", changes)), download(t, s.url+"/data/1_plot.osm.pbf"))
}
