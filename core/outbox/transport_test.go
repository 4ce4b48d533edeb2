package outbox

import (
	"context"
	"strings"
	"testing"
)

func TestAPanicWhileSendingKeepsTheMessages(t *testing.T) {
	pending := []*pendingMessage{{}, {}}
	transport{send: func(context.Context, []*pendingMessage) result { panic("bug") }}.deliver(t.Context(), pending)
	for _, p := range pending {
		if p.verdict != unavailable || !strings.Contains(p.reason, "bug") {
			t.Errorf("the result is %+v", p.result)
		}
	}
}
