package listing

import (
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ include, exclude, wanted, unwanted string }{
		{"*.b3dm, *.json", "", "a/b/c.json", "a/c.glb"},
		{"*.{b3dm,glb}", "", "c.glb", "c.json"},
		{"Data/**/*.glb", "", "Data/c.glb", "x/Data/c.glb"},
		{"/top.json", "", "top.json", "a/top.json"},
		{"", "tmp/", "tmpx/c", "a/tmp/b/c"},
		{"Data", "*.bak", "Data/c", "Data/c.bak"},
		{`a\,b`, "", "a,b", "b"},
		{"", "a],[{],*.bak", "a", "c.bak"},
	} {
		o := Filter{Include: must(ParsePatterns("", []string{c.include})), Exclude: must(ParsePatterns("", []string{c.exclude}))}
		if !o.Wants(c.wanted) || o.Wants(c.unwanted) {
			t.Errorf("%+v: wants %v and %v", c, o.Wants(c.wanted), o.Wants(c.unwanted))
		}
	}
}

func TestAFolderThatCannotBeReadMattersUnlessThePatternsRuleItOut(t *testing.T) {
	for _, c := range []struct {
		include, exclude string
		matters          bool
	}{
		{"", "", true},
		{"*.b3dm", "", true},
		{"a/private/x/*.glb", "", true},
		{"/a", "*.bak", true},
		{"", "private", false},
		{"", "a/private/*", false},
		{"", "a/**", false},
		{"Data/**", "", false},
		{"/tileset.json", "", false},
	} {
		o := Filter{Include: must(ParsePatterns("", []string{c.include})), Exclude: must(ParsePatterns("", []string{c.exclude}))}
		if o.MayHold("a/private") != c.matters {
			t.Errorf("%+v is wrong", c)
		}
	}
}

func TestPatternsAreShownAsTheyWereTyped(t *testing.T) {
	typed := []string{"*.b3dm", "/top.json", "Data/**/*.glb", "**/a/b", ".git", ".cache/a", "old /", "a/old /", "/ old /", "**/ old"}
	if got := Spell(must(ParsePatterns("", typed))); !slices.Equal(got, typed) {
		t.Errorf("got %q", got)
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add(`*.{a,b},[,x],\,`, "d/c.a")
	f.Add("old /,./ a,//b", "old /c")
	f.Fuzz(func(t *testing.T, text, path string) {
		if joined := strings.Join(splitAtCommas(text), ","); joined != text {
			t.Fatalf("splitting changed %q to %q", text, joined)
		}
		patterns, err := ParsePatterns("include", []string{text})
		// A form shows them in one field.
		if again, _ := ParsePatterns("include", []string{strings.Join(Spell(patterns), ", ")}); err == nil && !slices.Equal(again, patterns) {
			t.Fatalf("%q are spelt %q, which is read as %q", patterns, Spell(patterns), again)
		}
		if err == nil && len(patterns) > 0 && (Filter{Include: patterns, Exclude: patterns}).Wants(path) {
			t.Fatalf("%q is wanted though excluded", path)
		}
	})
}
