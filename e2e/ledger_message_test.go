package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/core/catalyst"
	"freshet/core/demo/standin"
	"freshet/core/testenv"
)

// announced is an entity as one origin tells of it.
type announced struct {
	*entity
	row, servers string // JSON
	multiplayer  bool
}

func metadataMember(e *entity) string {
	return testenv.Unless(e.Metadata() == "", `,"metadata":%s`, e.Metadata())
}

func inSnapshot(e *entity, hash string, servers ...contentServer) announced {
	var urls []string
	for _, server := range servers {
		urls = append(urls, strconv.Quote(server.url))
	}
	list := "[" + strings.Join(urls, ",") + "]"
	return announced{entity: e, servers: list, row: fmt.Sprintf(
		`{"entityId":%q,"entityType":%q,"pointers":[%q],"authChain":%s,"entityTimestamp":%d,"snapshotHash":%q,"servers":%s%s}`,
		e.ID, e.Type, e.Pointer(), e.AuthChain(), e.Time, hash, list, metadataMember(e))}
}

// inChanges is for the server's nth deployment, from 1.
func inChanges(e *entity, nth int, localTime int64, server contentServer) announced {
	return announced{entity: e, servers: fmt.Sprintf("[%q]", server.url), row: fmt.Sprintf(
		`{"deploymentId":%d,"entityType":%q,"entityId":%q,"pointers":[%q],"entityTimestamp":%d%s,"deployerAddress":"0x%040x",`+
			`"version":"v3","authChain":%s,"localTimestamp":%d}`,
		nth, e.Type, e.ID, e.Pointer(), e.Time, metadataMember(e), e.Time-scene(0).Time, e.AuthChain(), localTime)}
}

// mustBeUpstreams fails unless a topic's messages are, to the byte, one for each of its entities.
func mustBeUpstreams(tb testing.TB, topic string, got []standin.SNSMessage, all []announced) {
	tb.Helper()
	want := map[string]standin.SNSMessage{}
	for _, a := range all {
		head := testenv.Unless(topic != "event", `"type":"catalyst-deployment","subType":%q,`, a.Type)
		if topic == "event" || len(convertible([]*entity{a.entity})) > 0 {
			want[a.ID] = standin.SNSMessage{
				Body:       fmt.Sprintf(`{%s"entity":%s,"contentServerUrls":%s}`, head, a.row, a.servers),
				Attributes: map[string]string{"type": "catalyst-deployment", "subType": a.Type, "priority": "1", "isMultiplayer": strconv.FormatBool(a.multiplayer)},
			}
		}
	}
	var ids []string
	for _, m := range got {
		if ids = append(ids, subjectOf(m.Body)); fmt.Sprint(m) != fmt.Sprint(want[subjectOf(m.Body)]) {
			tb.Fatalf("the %s topic got\n%+v, want\n%+v", topic, m, want[subjectOf(m.Body)])
		}
	}
	slices.Sort(ids)
	mustList(tb, "the "+topic+" topic's entities", ids, slices.Sorted(maps.Keys(want)))
}

func TestLedgersMessagesAreUpstreamsToTheByte(t *testing.T) {
	t.Parallel()
	const localTime = 1_700_000_100_000
	awkward := `{"z":"<a href='x'>&</a>","a":12345678901234567890,"é":"\u0000 😀 \"","multiplayerId":"room"}`
	variety := func(n int) []*entity {
		return append(standin.NewEntities(n, 6, 1, 10),
			scene(n+6).WithMetadata(awkward), scene(n+7).WithMetadata(`{"multiplayerId":0}`), scene(n+8).WithMetadata(""),
			standin.NewEntity(n+9, "wearable", 0, 0).WithMetadata(awkward), standin.NewEntity(n+10, "novelty", 0, 0))
	}
	l, listed, deployed := newLedger(t, 3), variety(0), variety(100)
	hash := l.catalysts[0].Snapshot(listed...)
	l.catalysts[2].Snapshot(listed...)
	l.catalysts[1].DeployAt(localTime, deployed...)
	var want []announced
	for i := range listed {
		want = append(want, inSnapshot(listed[i], hash, l.catalysts[0], l.catalysts[2]), inChanges(deployed[i], i+1, localTime, l.catalysts[1]))
	}
	want[2*6].multiplayer, want[2*6+1].multiplayer = true, true
	l.run()
	l.awaitTally(allPublished(len(want)))
	mustBeUpstreams(t, "deployment", l.sns.Messages(l.deployment), want)
	mustBeUpstreams(t, "event", l.sns.Messages(l.event), want)
}

func TestLedgerParksOrEscapesATypeThatSNSWouldSwallow(t *testing.T) {
	t.Parallel()
	l, tabbed, null, good := newLedger(t, 1), standin.NewEntity(0, "sce\tne", 0, 0), standin.NewEntity(1, "sce\x00ne", 0, 0), scene(2)
	l.catalyst.Deploy(tabbed, null, good)
	l.run()
	l.awaitTally(tally{Total: 3, Published: 2, Stranded: 1, Parked: 1})
	l.awaitRow(tabbed.ID, "parked", "subType")
	if l.mustHaveHeard(null, good); l.awaitRow(null.ID, "published", "").EntityType != `sce\x00ne` {
		t.Error("the row does not show what was escaped")
	}
}

func TestLedgerWithRealEntities(t *testing.T) {
	t.Parallel()
	const profile, road = "QmYfCVBv7PJCcBh3AutAzNesdGZVKUEd8KCc8Jh1Y8ba4u", "QmQ9UorFsVTpaVpCwJZAzFyCmaGf7Ksi6aQHYTJVKyzVMh"
	l := newLedger(t, 1)
	var large []string
	for _, path := range testenv.SharedFiles(t, "data/catalyst/contents", "*") {
		hash, content := path[strings.LastIndex(path, "/")+1:], readFile(t, path)
		if l.catalyst.HoldFile(hash, content); len(content) > 1<<18 {
			large = append(large, hash)
		}
	}
	withLarge := scene(0).WithContent(large...)
	l.catalyst.SnapshotOfText(
		(&entity{ID: profile, Type: "profile"}).SnapshotLine()+(&entity{ID: road, Type: "scene"}).SnapshotLine()+withLarge.SnapshotLine(), withLarge)
	l.run()
	l.awaitRow(road, "parked", "404") // its content is not among the files
	l.mustHaveHeard(withLarge, &entity{ID: profile, Type: "profile"})
}

func TestLedgerStoresAvatarSnapshotsButDoesNotNeedThem(t *testing.T) {
	t.Parallel()
	l, face := newLedger(t, 1), []byte("a face")
	profile := standin.NewEntity(0, "profile", 0, 0).WithMetadata(fmt.Sprintf(
		`{"avatars":[{"avatar":{"snapshots":{"face":"%s/contents/%s","body":%q}}}]}`, l.catalyst.url, catalyst.Hash(face), catalyst.Hash([]byte("gone"))))
	l.catalyst.HoldFile(catalyst.Hash(face), face)
	l.catalyst.Deploy(profile)
	l.run()
	l.mustPublish(profile)
	_, err := verified(l.store, catalyst.Hash(face))
	check(t, err)
}
