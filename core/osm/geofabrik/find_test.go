package geofabrik

import (
	"strings"
	"testing"

	"freshet/core/fault"
)

func TestFind(t *testing.T) {
	index := realIndex(t)
	for want, texts := range map[string][]string{
		"togo": {
			"TG", "tg", "TGO", "togo", "\ufeff TOGO\r\n", "africa/togo", "/Africa/Togo/", "africa/togo/togo", "togo-latest.osm.pbf",
			"africa/togo/togo-latest.osm.pbf", "https://example.org/africa/togo.html",
		},
		"georgia":             {"georgia", "georgia\r\n", "GE", "europe/georgia"},
		"us/georgia":          {"us/georgia", "US / Georgia", "US-GA", "north-america/us/georgia"},
		"us/new-york":         {"New York", "new_york", "us/new york"},
		"bremen":              {"Bremen", "germany/bremen", "europe/germany/bremen"},
		"vanuatu":             {"VU"},
		"senegal-and-gambia":  {"SN", "GM"},
		"fiji":                {"Fiji"},
		"baden-wuerttemberg":  {"Baden-Württemberg", "baden wurttemberg", "Baden Wuerttemberg", "Baden-Wu\u0308rttemberg"},
		"lodzkie":             {"Łódzkie", "Lodz Voivodeship"},
		"polynesie-francaise": {"French Polynesia", "Polynésie française"},
		"myanmar":             {"Burma"},
		"bosnia-herzegovina":  {"Bosnia Herzegovina"},
	} {
		for _, text := range texts {
			if r, err := index.Find(text); err != nil || r.ID != want {
				t.Errorf("%q: got %v, %v; want %s", text, r, err, want)
			}
		}
	}
	for _, r := range index.Search("") {
		for _, text := range []string{strings.ToUpper(r.ID), r.Path, r.PBF, r.Name} {
			if found, err := index.Find(text); found != r && !strings.EqualFold(text, "Georgia") {
				t.Errorf("%q does not find %s: %v", text, r.ID, err)
			}
		}
	}
}

func TestFindExplains(t *testing.T) {
	index := realIndex(t)
	for text, want := range map[string]string{
		"Georgia":                 "could be europe/georgia or us/georgia",
		"Germny":                  "did you mean germany",
		"asia/togo":               "did you mean togo",
		"Congo":                   "could be congo-brazzaville or congo-democratic-republic",
		"carolina":                "us/north-carolina or us/south-carolina?",
		"qqqqqqq":                 `no Geofabrik region is called "qqqqqqq"`,
		"":                        `no Geofabrik region is called ""`,
		strings.Repeat("x", 1000): "as long as",
	} {
		if _, err := index.Find(text); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestSearch(t *testing.T) {
	index := realIndex(t)
	for q, want := range map[string]string{
		"georgia":     "georgia us/georgia",
		"bremen":      "bremen niedersachsen",
		"sachsen":     "sachsen sachsen-anhalt niedersachsen",
		"liechtenstn": "liechtenstein",
		"japan":       "japan chubu chugoku hokkaido kansai kanto kyushu shikoku tohoku",
		"???":         "",
	} {
		if got := ids(index.Search(q)); got != want {
			t.Errorf("%q: got %q, want %q", q, got, want)
		}
	}
}
