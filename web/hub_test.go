package web

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowBrowserSkipsPagesAndHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var renders atomic.Int64
		h := &hub{broadcasts: map[view]*broadcast{}, render: func(context.Context, view) (int, []byte) {
			return 200, strconv.AppendInt(nil, min(renders.Add(1), 10), 10)
		}}
		slow, slowLeaves, _ := h.join(view{}, nil)
		quick, quickLeaves, _ := h.join(view{}, nil)
		for range 10 {
			<-quick
		}
		newest := <-quick
		time.Sleep(10*refreshEvery + time.Millisecond)
		if len(quick) != 0 || renders.Load() != 20 {
			t.Errorf("an unchanged page was sent, or %d renders were made in 20 turns", renders.Load())
		}
		if <-slow != newest || len(slow) != 0 {
			t.Error("the slow browser should get the newest page, and only that")
		}
		slowLeaves()
		quickLeaves()
		if time.Sleep(time.Hour); renders.Load() != 20 {
			t.Error("a page that nobody shows is still rendered")
		}
	})
}

func TestThePolicyNamesOnlyTheTilesHost(t *testing.T) {
	for tiles, want := range map[string]string{"": "data:;", "https://{s}.tiles.example:8/{z}?key=k": "data: https://*.tiles.example:8;"} {
		if policy := contentPolicy(tiles); !strings.Contains(policy, want) {
			t.Errorf("%q gives %s", tiles, policy)
		}
	}
}
