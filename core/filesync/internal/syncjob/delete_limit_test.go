package syncjob

import "testing"

func TestDeleteLimits(t *testing.T) {
	for typed, most := range map[string]int64{"": 1000, "0": 0, " 500 ": 500, "1,500": 1500, "25 %": 2500, "0.5%": 50, "100%": 10_000} {
		limit, err := ParseDeleteLimit(typed)
		if err != nil || !limit.allows(most, 10_000) || limit.allows(most+1, 10_000) {
			t.Errorf("%q does not allow just %d: %v", typed, most, err)
		}
	}
	for _, typed := range []string{"-1", "0.5", "1,5", "101%", "all", "1e9", "NaN%"} {
		if _, err := ParseDeleteLimit(typed); err == nil {
			t.Errorf("%q was taken", typed)
		}
	}
}

func FuzzParseDeleteLimit(f *testing.F) {
	f.Add("12.5 %")
	f.Fuzz(func(t *testing.T, typed string) {
		limit, err := ParseDeleteLimit(typed)
		if again, _ := ParseDeleteLimit(string(limit)); err == nil && (again != limit || !limit.allows(0, 0) || limit.allows(2e15, 1e15)) {
			t.Fatalf("%q is read as %q, and that as %q", typed, limit, again)
		}
	})
}
