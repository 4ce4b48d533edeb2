package auth

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLoadTokens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "admin-token")
	tokens, made, err := LoadTokens(path)
	if info, _ := os.Stat(path); err != nil || !made || len(tokens[0]) < 26 || info.Mode().Perm() != 0o600 {
		t.Fatalf("got %q, %v, %v", tokens, made, err)
	}
	if again, made, err := LoadTokens(path); !slices.Equal(again, tokens) || made || err != nil {
		t.Errorf("the second time gave %q, %v, %v", again, made, err)
	}
	for content, want := range map[string]string{"\ufeff typed \r\n": "typed", "new\r\n\r\nold": "new old", " \n": ""} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, _, err := LoadTokens(path); strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}
