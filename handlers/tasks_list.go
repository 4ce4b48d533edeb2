package handlers

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
	"freshet/views"
)

var taskOrders = map[string]func(a, b extract.Extract) int{
	"":        func(a, b extract.Extract) int { return cmp.Compare(a.ID, b.ID) },
	"name":    func(a, b extract.Extract) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) },
	"state":   func(a, b extract.Extract) int { return cmp.Compare(a.Condition(), b.Condition()) },
	"age":     func(a, b extract.Extract) int { return b.DataTime.Compare(a.DataTime) },
	"changed": func(a, b extract.Extract) int { return b.Current.Published.Compare(a.Current.Published) },
	"size":    func(a, b extract.Extract) int { return cmp.Compare(a.Current.Size, b.Current.Size) },
}

// ListPage shows the tasks that match the query, beside a map of them.
func (h ExtractPages) ListPage(c echo.Context) (err error) {
	var list views.TaskList
	if list.All, err = h.Service.List(c.Request().Context(), extract.Filter{}); err != nil {
		return err
	}
	matching, err := selectTasks(c, list.All)
	if err != nil {
		return err
	}
	list.Shown, err = pageOf(c, h.Site, "offset", rowsOnPage, func(page db.Page) ([]extract.Extract, error) {
		return partOf(matching, page), nil
	})
	if err != nil {
		return err
	}
	list.Matching = matching
	return render(c, http.StatusOK, views.Tasks(h.site(c), list))
}

func selectTasks(c echo.Context, all []extract.Extract) (matching []extract.Extract, err error) {
	parameter := func(name string) string { return strings.ToLower(strings.TrimSpace(c.QueryParam(name))) }
	search, state := parameter("q"), parameter("state")
	key, descending := strings.CutPrefix(parameter("sort"), "-")
	if taskOrders[key] == nil {
		return nil, fault.Field("sort", "must be name, state, age, changed or size, not %.40q", key)
	}
	for _, e := range all {
		found := strings.Contains(strings.ToLower(e.Name+"\n"+e.Region+"\n"+strings.Join(e.Sources.IDs(), "\n")), search)
		if found && (state == "" || e.Condition() == state) {
			matching = append(matching, e)
		}
	}
	if slices.SortStableFunc(matching, taskOrders[key]); descending {
		slices.Reverse(matching)
	}
	return matching, nil
}
