package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestUpstreamsVariablesConfigureTheLedger(t *testing.T) {
	setVariables(t, "CONTENT_SERVER_URLS=https://A.example/content/, https://b.example:8443/content", "ALLOWED_CONTENT_SERVER_HOSTS=a.example,https://B.example/x",
		"EVENTS_SNS_ARN=arn:aws:sns:us-east-1:123456789012:events", "ENTITY_MAX_AGE_IN_SECONDS=90", "BUCKET=kept", "FRESHET_LEDGER_FALLBACK=False")
	c := mustLoad(t)
	topics, _ := c.Outbox.topics()
	vault, err := c.Ledger.openStore(nil, t.TempDir())
	if err != nil || !strings.HasPrefix(vault.URL(""), "s3://kept") {
		t.Errorf("the store is %v, %v", vault, err)
	}
	if !slices.Equal(c.Ledger.Servers, []string{"https://A.example/content", "https://b.example:8443/content"}) ||
		c.Ledger.MaxAge != 90*time.Second || c.Ledger.Fallback || !slices.Equal(topics, []string{"event"}) {
		t.Errorf("got %+v and %q", c.Ledger, topics)
	}
}

func TestBadLedgerSettingsAreNamed(t *testing.T) {
	setVariables(t)
	for content, want := range map[string]string{
		"catalyst-urls = ['https://a.example']\nledger-allowed-hosts = 'b.example'": "a.example is not among",
		"catalyst-urls = 'https://u:hush@a.example'":                                "no user name",
		"ledger-max-age = 'old'":                                                    "not a length of time",
		"destinations = 'hush'":                                                     "must be a TOML table",
		"[destinations.a]\nwebhook = 'https://a.example/hush'":                      "secret",
		"[destinations.a]\nsqs = 'https://a.example/1/q'\nevents = ['sync.began']":  `no event "sync.began"`,
		"[destinations.event]\nsqs = 'https://a.example/1/q'":                       "belongs to one of the ledger's topics",
	} {
		if _, err := load("--config", writeConfig(t, content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v, want %s", content, err, want)
		}
	}
}
