package units

import "testing"

func TestRates(t *testing.T) {
	for typed, want := range map[string]int64{"": 0, "Off": 0, "2000": 2000, " 10 MB/s ": 10e6, "10m": 10e6, "1.5MiB / sec": 3 << 19, "500kb": 500e3} {
		if got, err := ParseRate(typed); got != want || err != nil {
			t.Errorf("%q: got %d, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"10Mb/s", "10Mbps", "10 Mbit", "1,5MB", "-1"} {
		if got, err := ParseRate(typed); err == nil {
			t.Errorf("%q was taken as %d", typed, got)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	f.Add("1.5 MiB/s")
	f.Fuzz(func(t *testing.T, text string) {
		if rate, err := ParseRate(text); err == nil && rate < 0 {
			t.Fatalf("%q is read as %d", text, rate)
		}
	})
}
