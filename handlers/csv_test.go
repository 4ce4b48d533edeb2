package handlers

import "testing"

func TestNoCellBeginsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"Main Street; Side-Street": "Main Street; Side-Street", "=1+1": "'=1+1", "  @sum": "'  @sum", "x;=1+1; -2": "x;'=1+1;' -2", "a=b": "a=b",
	} {
		if got := cell(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	if got := tagsCell(map[string]string{"name": "x;=1"}); got != `{"name":"x\u003b=1"}` {
		t.Errorf("the tags are %s", got)
	}
}
