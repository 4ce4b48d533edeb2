package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"freshet/core/outbox/outboxtest"
	"freshet/core/testenv"
)

// Once the task is set up, nobody asks Freshet for anything.
func TestAnEditReachesTheBucketTheQueueAndTheDatabase(t *testing.T) {
	t.Parallel()
	bucket, moto := newBucket(t), outboxtest.Moto(t)
	queue := moto.Queue(t, "rebuilds")
	f, m := startMirror(t, append(bucket.keys(), "FRESHET_STORES=routing="+bucket.url(),
		fmt.Sprintf("FRESHET_DESTINATIONS={router = {sqs = %q, endpoint = %q}}", queue, moto.Endpoint))...)
	before := f.tasks[0]
	call(t, http.MethodPatch, f.taskURL(before), url.Values{"store": {"routing"}, "updateInterval": {"1"}})

	const diffs = 5
	f.up.planet.moveHead(f.world.sequence(diffs))
	type announcement struct {
		Path    string
		Version int64
	}
	var message announcement
	f.reach(f.world.sequence(diffs), f.tasks)
	testenv.Eventually(t, func() string {
		for _, body := range moto.Drain(t, queue) {
			message = decode[announcement](t, []byte(body))
		}
		return testenv.Unless(message.Version == f.tasks[0].Version && message.Version > before.Version, "the last message is %+v", message)
	})

	stored, err := bucket.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket.name, Key: &message.Path})
	check(t, err)
	defer stored.Body.Close()
	content, err := io.ReadAll(stored.Body)
	check(t, err)
	want := f.world.want(t, orders[0], diffs)
	mustMatch(t, "the bucket's file", tempFile(t, "stored.osm.pbf", content), want)
	m.catchUp(want)
}
