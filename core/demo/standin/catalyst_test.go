package standin_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"freshet/core/demo/standin"
)

type changesPage struct {
	status     int
	times      []int64
	Deltas     []struct{ LocalTimestamp int64 }
	Pagination struct{ MoreData bool }
}

func askChanges(t *testing.T, c *standin.Catalyst, query string) (page changesPage) {
	t.Helper()
	reply := httptest.NewRecorder()
	c.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/content/pointer-changes"+query, nil))
	if err := json.Unmarshal(reply.Body.Bytes(), &page); err != nil {
		t.Fatal(err)
	}
	for _, delta := range page.Deltas {
		page.times = append(page.times, delta.LocalTimestamp)
	}
	page.status = reply.Code
	return page
}

func TestCatalystHasTheRealOnesFaults(t *testing.T) {
	c, entities := standin.NewCatalyst(), standin.NewEntities(0, 5, 0, 0)
	for i, entity := range entities {
		c.DeployAt(int64(i+1), entity)
	}
	mustGive := func(query string, more bool, times ...int64) {
		t.Helper()
		page := askChanges(t, c, query)
		if !slices.Equal(page.times, times) || page.Pagination.MoreData != more {
			t.Errorf("%s: got %+v", query, page)
		}
	}
	mustGive("?limit=3", true, 5, 4, 3)
	mustGive("?sortingOrder=ASC&from=1&limit=3", true, 1, 2, 3)
	mustGive("?sortingOrder=ASC&from=0&lastId=z&limit=501&offset=3", false, 4, 5)
	c.Deny(entities[:2]...)
	mustGive("?sortingOrder=ASC&limit=3", true, 3)
	mustGive("?sortingOrder=ASC&limit=2", true)
	for _, query := range []string{"?offset=5001", "?sortingOrder=asc", "?sortingField=id", "?entityType=car"} {
		if status := askChanges(t, c, query).status; status != http.StatusBadRequest {
			t.Errorf("%s: got %d", query, status)
		}
	}
}
