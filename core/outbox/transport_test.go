package outbox

import (
	"context"
	"strings"
	"testing"
)

func TestAPanicWhileSendingKeepsTheMessages(t *testing.T) {
	batch := []*parcel{{}, {}}
	link{send: func(context.Context, []*parcel) result { panic("bug") }}.deliver(t.Context(), batch)
	for _, p := range batch {
		if p.verdict != stopped || !strings.Contains(p.reason, "bug") {
			t.Errorf("the result is %+v", p.result)
		}
	}
}
