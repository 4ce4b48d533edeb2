package source

import "testing"

func TestOnlyAPublicFeedIsPolledSparingly(t *testing.T) {
	for feed, public := range map[string]bool{
		"https://planet.openstreetmap.org/replication/minute": true,
		"http://203.0.113.7/minute":                           true,
		"http://localhost:8080/minute":                        false,
		"http://[::1]:8080/minute":                            false,
		"http://10.1.2.3/minute":                              false,
	} {
		if gap := pollGap(feed); (gap > 0) != public {
			t.Errorf("%s is polled every %v", feed, gap)
		}
	}
}
