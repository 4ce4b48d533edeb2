package outbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"freshet/core/fetch"
)

const (
	webhookInFlight = 4
	maxReplyBytes   = 64 << 10
)

// webhook posts and signs as the Standard Webhooks convention says.
type webhook struct {
	url, userAgent string
	signer         *standardwebhooks.Webhook
	client         *http.Client
}

func webhookTransport(d Destination, userAgent string) transport {
	connections := fetch.NewTransport(webhookInFlight)
	if d.publicOnly {
		keepPublic(connections)
	}
	w := webhook{url: d.Webhook, userAgent: userAgent, signer: newSigner(d.Secret), client: &http.Client{
		Transport:     connections,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return transport{
		kind: "webhook", target: origin(d.Webhook), ordered: true,
		perRequest: 1, maxBytes: cmp.Or(d.MaxBytes, math.MaxInt), inFlight: webhookInFlight,
		send: w.send,
	}
}

// newSigner returns nil for a whsec_ secret that is empty or not base64. It does not use
// the library's NewWebhook, which takes every secret for base64 and insists on padding.
func newSigner(secret string) *standardwebhooks.Webhook {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(strings.TrimSpace(secret), "whsec_"); ok {
		var err error
		if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil {
			return nil
		}
	}
	signer, _ := standardwebhooks.NewWebhookRaw(key) // nil for an empty key
	return signer
}

func (w webhook) send(ctx context.Context, messages []*pendingMessage) result {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(messages[0].Body))
	if err == nil {
		err = w.sign(request.Header, messages[0].Message, time.Now())
	}
	if err != nil {
		return unanswered(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", w.userAgent)
	reply, err := w.client.Do(request)
	if errors.Is(err, errInternal) { // the whole error would tell which address a name has
		return newResult(unavailable, "%v", errInternal)
	} else if err != nil {
		return unanswered(err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes) // only to keep the connection
	return statusResult(reply.StatusCode)
}

func (w webhook) sign(header http.Header, m Message, now time.Time) error {
	id := safeID(m.ID)
	if strings.Contains(id, ".") { // it would blur the parts of the signed text
		id = hashed(id)
	}
	signature, err := w.signer.Sign(id, now, m.Body)
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return err
}

// statusResult does not blame the message for a 400, which is also how many
// receivers answer a wrong signature.
func statusResult(status int) result {
	v := unavailable
	switch {
	case status/100 == 2:
		return result{verdict: accepted}
	case status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		v = refused
	case status/100 == 3:
		return newResult(unavailable, "the webhook answered %d, and redirects are not followed", status)
	}
	return newResult(v, "the webhook answered %d %s", status, http.StatusText(status))
}
