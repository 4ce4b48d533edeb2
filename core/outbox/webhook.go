package outbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"freshet/core/fetch"
)

const (
	webhookInFlight = 4
	maxReplyBytes   = 64 << 10
)

// webhook posts and signs as the Standard Webhooks convention says.
type webhook struct {
	url, userAgent string
	key            []byte
	client         *http.Client
}

func webhookLink(d Destination, userAgent string) link {
	w := webhook{url: d.Webhook, userAgent: userAgent, key: signingKey(d.Secret), client: &http.Client{
		Transport:     fetch.NewTransport(webhookInFlight),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return link{
		kind: "webhook", target: origin(d.Webhook), ordered: true,
		batchLength: 1, maxBytes: cmp.Or(d.MaxBytes, math.MaxInt), inFlight: webhookInFlight,
		send: w.send,
	}
}

// signingKey is empty for a whsec_ secret that is not base64.
func signingKey(secret string) []byte {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(secret), "whsec_")
	if !ok {
		return []byte(secret)
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil
	}
	return key
}

func (w webhook) send(ctx context.Context, batch []*parcel) result {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(batch[0].Body))
	if err != nil {
		return unanswered(err)
	}
	w.sign(request.Header, batch[0].Message, time.Now())
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", w.userAgent)
	reply, err := w.client.Do(request)
	if err != nil {
		return unanswered(err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes) // only to keep the connection
	return statusResult(reply.StatusCode)
}

func (w webhook) sign(header http.Header, m Message, now time.Time) {
	id, timestamp := token(m.ID), strconv.FormatInt(now.Unix(), 10)
	if strings.Contains(id, ".") { // it would blur the parts of the signed text
		id = hashed(id)
	}
	mac := hmac.New(sha256.New, w.key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(m.Body)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// statusResult does not blame the message for a 400, which is also how many
// receivers answer a wrong signature.
func statusResult(status int) result {
	v := stopped
	switch {
	case status/100 == 2:
		return result{verdict: accepted}
	case status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		v = refused
	case status/100 == 3:
		return because(stopped, "the webhook answered %d, and redirects are not followed", status)
	}
	return because(v, "the webhook answered %d %s", status, http.StatusText(status))
}
