package outbox

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/core/testenv"
)

// receiver serves a webhook that checks signatures and answers as told. It also
// returns a function that lists the id and body of each message that it took.
func (r *rig) receiver(answer func(body string) int) (Destination, func() []string) {
	var mu sync.Mutex
	var taken []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		header, mac := request.Header, hmac.New(sha256.New, []byte("hunter2"))
		fmt.Fprintf(mac, "%s.%s.%s", header.Get("webhook-id"), header.Get("webhook-timestamp"), body)
		if header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) ||
			request.UserAgent() != "freshet/test" || request.URL.Path != "/hunter2" {
			r.t.Errorf("request for %s with %v", request.URL, header)
		}
		status := answer(string(body))
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		if status < 300 {
			mu.Lock()
			defer mu.Unlock()
			taken = append(taken, header.Get("webhook-id")+" "+string(body))
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	r.t.Cleanup(server.Close)
	return Destination{Name: "hook", Webhook: server.URL + "/hunter2?key=hunter2", Secret: "hunter2"}, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(taken)
	}
}

// The example is the one that the convention's libraries test with.
func TestSignatureFollowsStandardWebhooks(t *testing.T) {
	const encoded = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	plain, _ := base64.StdEncoding.DecodeString(encoded)
	for _, secret := range []string{"whsec_" + encoded, " whsec_" + encoded + "==\n", string(plain)} {
		header := http.Header{}
		err := webhook{signer: newSigner(secret)}.sign(header,
			Message{ID: "msg_p5jXN8AQM9LWM0D4loKWxJek", Body: []byte(`{"test": 2432232314}`)}, time.Unix(1614265330, 0))
		if got := header.Get("webhook-signature"); err != nil || got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
			t.Errorf("%q gave %s, %v", secret, got, err)
		}
	}
}

func TestWebhookPausesOnAnyStatusThatDoesNotBlameTheMessage(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		var status atomic.Int64
		hook, taken := r.receiver(func(string) int { return int(status.Load()) })
		r.start(hook)
		r.add("hook", message("a", "first"), message("a", "second"))
		if s := r.paused("hook"); !strings.HasPrefix(s.Error, "no answer") || strings.Contains(fmt.Sprint(s), "hunter2") || s.Kind != "webhook" {
			t.Errorf("status: %+v", s)
		}
		for _, code := range []int{302, 307, 400, 401, 404, 410, 429, 503} {
			status.Store(int64(code))
			testenv.Eventually(t, func() string {
				r.must(r.Probe(t.Context(), "hook"))
				return testenv.Unless(strings.Contains(r.status("hook").Error, strconv.Itoa(code)), "no pause for %d", code)
			})
		}
		status.Store(http.StatusNoContent)
		r.must(r.Probe(t.Context(), "hook"))
		r.drained("hook")
		same(t, "messages", taken(), "a-first first", "a-second second")
	})
}

func TestMessageThatAWebhookRefusesOrFailsOnBlocksNoOther(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		hook, taken := r.receiver(func(body string) int {
			status, _ := strconv.Atoi(body)
			return status
		})
		r.start(hook)
		odd := message("a.b", "202")
		r.add("hook", append(messages("500", "413", "422", "200"), odd)...)
		testenv.Eventually(r.t, func() string { return testenv.Unless(r.status("hook").Waiting == 1, "no progress") })
		same(t, "messages", sorted(taken()), sorted([]string{"200-200 200", hashed(odd.ID) + " 202"})...)
		if s, d := r.status("hook"), r.history("500")[0]; s.Parked != 2 || d.State != Waiting || d.Attempts != 0 {
			t.Errorf("%+v, %+v", s, d)
		}
	})
}
