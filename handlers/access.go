package handlers

import (
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"freshet/core/auth"
	"freshet/core/extract"
)

// Access says who may call a route. Package web enforces it, and refuses every request to a
// route that has no rule. Whatever the rule, a handler finds only the tasks that its caller may see.
type Access int

// The access rules. Admins meet them all, and a read-only key none that changes anything.
const (
	Public     Access = iota + 1 // anyone
	AnyOrigin                    // anyone, and the pages of other sites may read the reply
	SameOrigin                   // anyone except the pages of other sites
	Member                       // any user
	Owner                        // the owner of the task that TaskID names, but never a read-only key
	Self                         // the user that UserInPath names
	Admin                        // admins alone
	Trigger                      // Admin, or SameOrigin if Store Trigger's routes have been opened
)

// NeedsCaller reports whether the rule keeps visitors out.
func (a Access) NeedsCaller() bool {
	return slices.Contains([]Access{Member, Owner, Self, Admin, Trigger}, a)
}

// These are keys of an echo.Context.
const (
	CallerKey = "caller" // package web puts the auth.Caller here
	LiveKey   = "live"   // and here whether a socket may show the page
	// SameForAllKey says, once a handler knows, whether a visitor would get the same reply. No cache may keep any other.
	SameForAllKey = "same for all"
)

// CallerOf returns who sent a request, which is a visitor until that is known.
func CallerOf(c echo.Context) auth.Caller {
	caller, _ := c.Get(CallerKey).(auth.Caller)
	return caller
}

// TaskID returns the id in the path, or else in the body or query.
func TaskID(c echo.Context) (int64, error) {
	if c.Param("id") != "" {
		return pathID(c)
	}
	f, err := bodyOrQueryFields(c, "id")
	if err != nil {
		return 0, err
	}
	return parseID("id", f.text("id"))
}

// UserInPath returns the name in the path. No user's has a percent sign, so it does no harm to unescape twice.
func UserInPath(c echo.Context) string {
	name, _ := url.PathUnescape(c.Param("name")) // nobody has the empty name
	return name
}

// allowCaching lets caches keep the files of a public task, whoever asked for them.
func allowCaching(c echo.Context, e extract.Extract) {
	c.Set(SameForAllKey, !e.Private && CallerOf(c).Share.TaskID == 0)
}
