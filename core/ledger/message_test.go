package ledger

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"freshet/core/catalyst"
)

func TestMessagesKeepOrderAndSpelling(t *testing.T) {
	const row = `{"z": 12345678901234567890, "metadata": {"old": true}, "a": "<\u00e9>"}`
	for _, c := range []struct{ snapshot, row, metadata, want string }{
		{"", row, "{ \"b\": 1.0,\n\"a\": \"&\uffff\xff\" }", `{"z":12345678901234567890,"metadata":{"b":1.0,"a":"&\uffff` + "\ufffd" + `"},"a":"<\u00e9>"}`},
		{"", row, "", `{"z":12345678901234567890,"a":"<\u00e9>"}`},
		{"baf", `{"z":1}`, "null", `{"z":1,"snapshotHash":"baf","servers":["s"],"metadata":null}`},
	} {
		p, file := pendingDeployment{Type: "scene", Servers: []string{"s"}, Snapshot: c.snapshot, Announcement: withoutMetadata([]byte(c.row))}, catalyst.Entity{}
		if c.metadata != "" {
			file.Metadata = []byte(c.metadata)
		}
		got, rest := must(p.deliveries(file, []string{DeploymentTopic, EventTopic})), `"entity":`+c.want+`,"contentServerUrls":["s"]}`
		if string(got[0].Body) != "{"+rest || string(got[1].Body) != `{"type":"catalyst-deployment","subType":"scene",`+rest {
			t.Errorf("got\n%s\n%s, want\n%s", got[0].Body, got[1].Body, rest)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"a":1,"metadata":2,"a":"\ud800"}`), []byte(`{"b":[]}`))
	f.Fuzz(func(t *testing.T, row, metadata []byte) {
		got, err := pendingDeployment{Announcement: withoutMetadata(row)}.deliveries(catalyst.Entity{Metadata: metadata}, []string{EventTopic})
		if err == nil && (!json.Valid(got[0].Body) || !utf8.Valid(got[0].Body)) {
			t.Fatalf("%q and %q gave %q", row, metadata, got[0].Body)
		}
	})
}
