package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestStoresAreTheSameHoweverWritten(t *testing.T) {
	setVariables(t)
	const want = "map[a:{file:///x,y      false} b:{s3://b/p?region=r&endpoint=http://127.0.0.1:1      false}]"
	for _, args := range [][]string{
		{"--stores", "a=file:///x,y,b=s3://b/p?region=r&endpoint=http://127.0.0.1:1"},
		{"--stores", " A = file:///x,y ,\r\n b= s3://b/p?region=r&endpoint=http://127.0.0.1:1, "},
		{"--config", writeConfig(t, "[stores]\nA = 'file:///x,y'\n[stores.b]\nURL = 's3://b/p?region=r&endpoint=http://127.0.0.1:1'")},
	} {
		if got := fmt.Sprint(mustLoad(t, args...).Sync.Stores); got != want {
			t.Errorf("%q gave %s", args, got)
		}
	}
}

func TestBadStoresAreNamedWithoutTheirSecrets(t *testing.T) {
	setVariables(t)
	for content, want := range map[string]string{
		"stores = 'file:///x'":              "must be items such as",
		"stores = 'a=file:///x,A=/y'":       "given twice",
		"stores = 'a=ftp://u:hush@x'":       "a: ",
		"[stores.a]\nsecret-key = 'hush'":   `a: unknown key "secret-key"`,
		"[stores.'a b']\nurl = 'file:///x'": "is not a name",
	} {
		if _, err := load("--config", writeConfig(t, content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v, want %s", content, err, want)
		}
	}
}

func TestStoreTriggersVariablesDescribeTheDefaultStores(t *testing.T) {
	setVariables(t, "PROVIDER_FROM=s3", "PV_SOURCE_PATH=/models", "S3_SOURCE_BUCKET=raw", "PV_DEST_PATH=/served")
	stores, err := mustLoad(t, "--data-dir", t.TempDir()).openStores()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"inbox": "raw", "inbox-nfs": "/models", "synced": "/served"} {
		if got := stores[name].Location(""); !strings.Contains(got, want) {
			t.Errorf("%s is %s", name, got)
		}
	}
	if _, err := mustLoad(t, "--sync-source", "other").openStores(); err == nil || !strings.Contains(err.Error(), `sync-source: there is no store "other"`) {
		t.Errorf("an unknown default gave %v", err)
	}
}

func TestBlacklistSpellings(t *testing.T) {
	for _, text := range []string{"[tar zip]", `["tar", "zip"]`, "tar,zip", " .tar, *.zip "} {
		setVariables(t, "BLACK_LIST="+text)
		if got := mustLoad(t).Sync.Blacklist; !slices.Equal(got, []string{"tar", "zip"}) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func FuzzSplitStores(f *testing.F) {
	f.Add("a=file:///x,y, b = s3://b")
	f.Fuzz(func(t *testing.T, text string) {
		table, _ := splitStores(text)
		for name, value := range table {
			if !strings.Contains(text, name) || !strings.Contains(text, value.(string)) {
				t.Fatalf("%q gave %q", text, table)
			}
		}
	})
}
