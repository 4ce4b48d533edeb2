package web

import (
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"freshet/core/auth"
	"freshet/core/fault"
)

const maxBuckets = 50_000 // any further callers count as one

// limiter gives each caller so many requests in a period, which they may use all at once.
// It is each node's own.
type limiter struct {
	count  int // 0 for no limit
	period time.Duration

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

// take uses up one request of a caller, or returns how long it is until they have one.
func (l *limiter) take(caller string) (wait time.Duration) {
	if l.count == 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) > time.Minute { // a full bucket is the same as none
		maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(l.count) })
		l.swept = now
	}
	if l.buckets[caller] == nil && len(l.buckets) >= maxBuckets {
		caller = ""
	}
	if l.buckets[caller] == nil {
		l.buckets[caller] = rate.NewLimiter(rate.Every(l.period/time.Duration(l.count)), l.count)
	}
	turn := l.buckets[caller].ReserveN(now, 1)
	if wait = turn.DelayFrom(now); wait > 0 {
		turn.CancelAt(now)
	}
	return wait
}

func newLimiter(count int, period time.Duration) *limiter {
	return &limiter{count: count, period: period, buckets: map[string]*rate.Limiter{}}
}

func setRetryAfter(c echo.Context, wait time.Duration) {
	c.Response().Header().Set(echo.HeaderRetryAfter, fmt.Sprint(math.Ceil(wait.Seconds())))
}

// rates limits the requests of visitors by address, and those of users by key or by account.
type rates struct{ visitors, users, changes *limiter }

// Each change is a row of the audit log for good, so a user has far fewer of those.
const changesInAnHour = 1000

func newRates(visitors, users int) rates {
	return rates{newLimiter(visitors, time.Minute), newLimiter(users, time.Minute), newLimiter(changesInAnHour, time.Hour)}
}

func (r rates) takeChange(c echo.Context, caller auth.Caller) error {
	if caller.Role != auth.RoleUser {
		return nil
	} else if wait := r.changes.take(fmt.Sprint(caller.UserID)); wait > 0 {
		setRetryAfter(c, wait)
		return fault.New(fault.TooMany, "a user may make %d changes in an hour; try again shortly", r.changes.count)
	}
	return nil
}

func (r rates) take(c echo.Context, caller auth.Caller) error {
	l, who := r.users, fmt.Sprint(caller.UserID, " ", caller.KeyID)
	if caller.IsGuest() {
		l, who = r.visitors, addressOf(c).String()
	} else if caller.UserID == 0 { // the operator
		return nil
	}
	if wait := l.take(who); wait > 0 {
		setRetryAfter(c, wait)
		return fault.New(fault.TooMany, "the limit is %d requests a minute; try again shortly", l.count)
	}
	return nil
}

// attempts limits the guessing of passwords. A stranger at one address uses up only that address's
// attempts, and so cannot lock a user out.
type attempts struct{ byAddress, byAddressAndName, byName *limiter }

func newAttempts() attempts {
	return attempts{newLimiter(60, 10*time.Minute), newLimiter(10, 10*time.Minute), newLimiter(100, 10*time.Minute)}
}

func (a attempts) take(c echo.Context, name string) error {
	address, name := addressOf(c).String(), fmt.Sprintf("%.100s", auth.Fold(name))
	wait := a.byAddress.take(address)
	if wait == 0 {
		wait = a.byAddressAndName.take(address + " " + name)
	}
	if wait == 0 {
		wait = a.byName.take(name)
	}
	if wait == 0 {
		return nil
	}
	setRetryAfter(c, wait)
	return fault.New(fault.TooMany, "there have been too many attempts to sign in; try again in %.0f seconds", math.Ceil(wait.Seconds()))
}
