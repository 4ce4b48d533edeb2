package main

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/unicode"

	"freshet/core/settings"
	"freshet/core/store"
)

func allSettings() settings.Set {
	return settings.Of(newParser(&cli{}, io.Discard, io.Discard).Model.Node)
}

// setVariables gives the test these NAME=value pairs and no other setting.
func setVariables(t *testing.T, pairs ...string) {
	t.Helper()
	t.Setenv("FRESHET_CONFIG", "")
	for _, flag := range allSettings() {
		for _, variable := range settings.Variables(flag) {
			t.Setenv(variable, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func writeConfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "freshet.toml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(args ...string) (Config, error) {
	var commands cli
	_, err := newParser(&commands, io.Discard, io.Discard).Parse(args)
	return commands.Serve.Config, err
}

func mustLoad(t *testing.T, args ...string) Config {
	t.Helper()
	config, err := load(args...)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestPrecedence(t *testing.T) {
	file := writeConfig(t, "osm-workers = 11\nosm-keep-versions = 12\nosm-fold-after = 13\nlog-level = ''")
	setVariables(t, "FRESHET_CONFIG="+file, "FRESHET_OSM_WORKERS=21", "FRESHET_OSM_KEEP_VERSIONS= 22\r", "FRESHET_OSM_FOLD_AFTER= ")
	for _, args := range [][]string{{"--osm-workers=31"}, {"serve", "--osm-workers", "31"}} {
		config := mustLoad(t, args...)
		if osm := config.OSM; osm.Workers != 31 || osm.KeepVersions != 22 || osm.FoldAfter != 13 || osm.KeepDiffs != 720*time.Hour {
			t.Errorf("%q gave %+v", args, osm)
		}
		if config.Log.Level != slog.LevelInfo {
			t.Errorf("an empty key gave the level %v", config.Log.Level)
		}
	}
	if got := mustLoad(t).OSM.FoldAfter; got != 13 {
		t.Errorf("with no arguments, got %d", got)
	}
	if got := mustLoad(t, "--config", writeConfig(t, "osm-fold-after = 4e6"), "--osm-keep-versions=").OSM; got.FoldAfter != 4_000_000 || got.KeepVersions != 5 {
		t.Errorf("with another file and an empty flag, got %+v", got)
	}
}

func TestAliasRanksBetweenVariableAndFile(t *testing.T) {
	file := writeConfig(t, `database-url = "file"`)
	setVariables(t, "PG_COMPONENT_PSQL_CONNECTION_STRING=alias")
	if got := mustLoad(t, "--config", file).Storage.DatabaseURL; got != "alias" {
		t.Errorf("got %q", got)
	}
	t.Setenv("FRESHET_DATABASE_URL", "variable")
	if got := mustLoad(t, "--config", file).Storage.DatabaseURL; got != "variable" {
		t.Errorf("got %q", got)
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	setVariables(t)
	const clean = "log-format = \"json\"\nosm-workers = 7\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := mustLoad(t, "--log-format=json", "--osm-workers=7")
	for name, content := range map[string]string{
		"clean":                       clean,
		"BOM and CRLF":                "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"no-break space in a comment": "#\u00a0copied\n" + clean,
		"UTF-16":                      utf16,
		"case":                        "LOG_FORMAT = ' JSON '\nOsm_Workers = '7'",
		"tables":                      "log.format = 'json'\n[OSM]\nworkers = 7",
	} {
		if got, err := load("--config", writeConfig(t, content)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestANoBreakSpaceIsKeptInQuotesAndNamedOutside(t *testing.T) {
	setVariables(t)
	if got := mustLoad(t, "--config", writeConfig(t, "admin-token = 'a\u00a0b'")).Server.AdminToken; got != "a\u00a0b" {
		t.Errorf("the token became %q", got)
	}
	for _, line := range []string{
		"_listen = ':1'", "listen_= ':1'", "listen =_':1'", "admin-token = 'hush é'_# note", "osm-workers = 7_", "ledger-fallback = true_",
		"_", "[osm]_", "[_osm]", "sync-blacklist = ['a',_'b']", "stores = {_a = '/x' }",
	} {
		_, err := load("--config", writeConfig(t, "log-level = 'info'\r\n"+strings.ReplaceAll(line, "_", "\u00a0")))
		if got := fmt.Sprint(err); !strings.Contains(got, "line 2,") || !strings.Contains(got, "no-break space") || strings.Contains(got, "hush") {
			t.Errorf("%s gave %v", line, err)
		}
	}
	if _, err := load("--destinations={a =\u00a0{}}"); !strings.Contains(fmt.Sprint(err), "no-break space") {
		t.Errorf("an inline table gave %v", err)
	}
	if _, err := load("--config", writeConfig(t, "admin-token 'a\u00a0b'")); err == nil || strings.Contains(err.Error(), "no-break") {
		t.Errorf("a missing equals sign gave %v", err)
	}
}

func TestTOMLTypesMeanWhatTextDoes(t *testing.T) {
	setVariables(t)
	want := mustLoad(t, "--min-free-disk=1kB", "--ledger-max-age=90s", "--no-ledger-fallback", "--sync-open-routes", "--sync-blacklist=[]",
		"--ledger-allowed-hosts=a.example,[::1]", "--destinations={a = {sqs = 'https://a.example/1/q', events = 'sync.finished', max-message-size = 2048}}")
	got := mustLoad(t, "--config", writeConfig(t, `
		min-free-disk = 1e3
		ledger-max-age = 90
		ledger-fallback = 0
		sync-open-routes = true
		sync-blacklist = []
		ledger-allowed-hosts = ["a.example", "[::1]"]
		[destinations.A]
		SQS = " https://a.example/1/q"
		events = ["Sync finished"]
		max_message_size = 2_048`))
	if !reflect.DeepEqual(got, want) || got.Outbox.Destinations["a"].MaxBytes != 2048 {
		t.Errorf("got\n%+v, want\n%+v", got, want)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, test := range []struct{ flag, variable, file, want string }{
		{file: `lisen = ":1"`, want: `freshet.toml: unknown setting "lisen"; did you mean "listen"?`},
		{file: `workers = 2`, want: `did you mean "osm-workers"?`},
		{file: "[server]\nlisten = ':1'", want: `did you mean "listen"?`},
		{file: `colour = "hunter2"`, want: `unknown setting "colour"`},
		{file: "log-level = 'info'\nLOG_LEVEL = 'warn'", want: "log-level is set twice"},
		{file: "\nadmin-token = hunter2", want: "line 2, column 15"},
		{file: `admin-token = 1e3`, want: "--admin-token: is text"},
		{file: `admin-token = ["hunter2"]`, want: "--admin-token: takes one value"},
		{file: `osm-keep-diffs = 30`, want: `--osm-keep-diffs: "30" is not a length of time`},
		{file: `osm-workers = 1.5`, want: "freshet.toml)"},
		{variable: "FRESHET_OSM_WORKERS=0", want: `--osm-workers: "0" is not a whole number from 1 to 1024 (set in FRESHET_OSM_WORKERS)`},
		{variable: "FRESHET_ADMIN_TOKEN=hunter2\nx", want: "--admin-token: must be one line"},
		{variable: "FRESHET_OSM_INDEX_URL=ftp://me:hunter2@localhost", want: "--osm-index-url: must be a URL"},
		{variable: "FRESHET_PUBLIC_URL=http://me:hunter2@localhost", want: "--public-url: must have no user"},
		{variable: "FRESHET_CONFIG=absent.toml", want: "absent.toml: no such file"},
		{flag: "--public-url=localhost:1234", want: "--public-url: must be a URL"},
		{flag: "--listen=localhost", want: `--listen: "localhost" is not a host and port`},
		{flag: "--listen=:65536", want: "is not a host and port"},
		{flag: "--listen", want: "--listen: needs a value"},
		{flag: "--log-level=loud", want: `--log-level: "loud"`},
		{flag: "--log-format=xml", want: `--log-format: "xml"`},
		{flag: "--osm-source=absent.pbf", want: "absent.pbf: no such file"},
		{flag: "--osm-source=.", want: "is not a file"},
		{flag: "--data-dir=go.mod", want: "is not a folder"},
		{flag: "--lisen=:1", want: `did you mean "--listen"?`},
	} {
		t.Run(test.want, func(t *testing.T) {
			setVariables(t, "FRESHET_CONFIG="+writeConfig(t, test.file))
			if name, value, ok := strings.Cut(test.variable, "="); ok {
				t.Setenv(name, value)
			}
			_, err := load(strings.Fields(test.flag)...)
			if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestMisspeltVariableGetsAWarning(t *testing.T) {
	setVariables(t, "FRESHET_LISTN=hunter2", "FRESHET_LISTEN=:1", "FRESHET_TEST_SHARED=x")
	var log strings.Builder
	allSettings().WarnOfMisspellings(LogConfig{}.logger(&log))
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, "name=FRESHET_LISTN nearest=FRESHET_LISTEN\n") {
		t.Errorf("logged %q", got)
	}
}

type tableSetting struct{ value any }

func (s *tableSetting) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("table")
	s.value = token.Value
	return err
}

func TestSettingMayDecodeATable(t *testing.T) {
	setVariables(t, "FRESHET_OUTPUT=not a setting")
	var commands struct {
		settings.FileFlag
		Stores tableSetting `group:"Syncs"`
		Output string
	}
	file := writeConfig(t, "[stores.My_Bucket]\nregion = 'x'")
	if _, err := newParser(&commands, io.Discard, io.Discard).Parse([]string{"--config", file}); err != nil {
		t.Fatal(err)
	}
	if want := map[string]any{"My_Bucket": map[string]any{"region": "x"}}; !reflect.DeepEqual(commands.Stores.value, want) || commands.Output != "" {
		t.Errorf("got %+v", commands)
	}
}

func TestAReplacedServicesPortIsOnEveryInterface(t *testing.T) {
	dockerfile, err := os.ReadFile("Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	_, image, _ := strings.Cut(string(dockerfile), "\nENV ")
	image, _, _ = strings.Cut(image, "\n")
	for variables, want := range map[string]string{
		"SERVER_PORT=8080":                           ":8080",
		"HTTP_SERVER_PORT=5000":                      ":5000",
		"HTTP_SERVER_PORT=5000 HTTP_SERVER_HOST=::1": "[::1]:5000",
		"SERVER_PORT=127.0.0.1:8080":                 "127.0.0.1:8080",
		"SERVER_PORT=8080 FRESHET_LISTEN=81":         "127.0.0.1:81",
		image:                                        ":1234",
		image + " SERVER_PORT=8080":                  ":8080",
		image + " HTTP_SERVER_PORT=5000":             ":5000",
		image + " FRESHET_LISTEN=:81":                ":81",
	} {
		t.Run(variables, func(t *testing.T) {
			setVariables(t, strings.Fields(variables)...)
			if got := mustLoad(t).Server.Listen; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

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

func openStores(c Config) (map[string]store.Store, error) {
	return settings.OpenStores(c.Sync.Stores, c.Sync.Source, c.Sync.Destination, c.Storage.DataDir)
}

func TestStoreTriggersVariablesDescribeTheDefaultStores(t *testing.T) {
	setVariables(t, "PROVIDER_FROM=s3", "PV_SOURCE_PATH=/models", "S3_SOURCE_BUCKET=raw", "PV_DEST_PATH=/served")
	stores, err := openStores(mustLoad(t, "--data-dir", t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"inbox": "raw", "inbox-nfs": "/models", "synced": "/served"} {
		if got := stores[name].Location(""); !strings.Contains(got, want) {
			t.Errorf("%s is %s", name, got)
		}
	}
	if _, err := openStores(mustLoad(t, "--sync-source", "other", "--data-dir", t.TempDir())); err == nil || !strings.Contains(err.Error(), `sync-source: there is no store "other"`) {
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

func TestUpstreamsVariablesConfigureTheLedger(t *testing.T) {
	setVariables(t, "CONTENT_SERVER_URLS=https://A.example/content/, https://b.example:8443/content", "ALLOWED_CONTENT_SERVER_HOSTS=a.example,https://B.example/x",
		"EVENTS_SNS_ARN=arn:aws:sns:us-east-1:123456789012:events", "ENTITY_MAX_AGE_IN_SECONDS=90", "BUCKET=kept", "FRESHET_LEDGER_FALLBACK=False")
	c := mustLoad(t)
	_, topics := c.Outbox.destinations()
	content, err := settings.OpenLedgerStore(nil, c.Ledger.Store, c.Ledger.Servers, t.TempDir())
	if err != nil || !strings.HasPrefix(content.URL(""), "s3://kept") {
		t.Errorf("the store is %v, %v", content, err)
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
		"[destinations.a]\nsqs = 'https://a.example/1/q'\nthemes = 'road'":          `no theme "road"`,
		"[destinations.a]\nsqs = 'https://a.example/1/q'\ntasks = [1, 'a/b']":       "not the name or the id of a task",
		"[destinations.event]\nsqs = 'https://a.example/1/q'":                       "belongs to one of the ledger's topics",
	} {
		if _, err := load("--config", writeConfig(t, content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v, want %s", content, err, want)
		}
	}
}

// settingLines returns the pattern's second group by its first, which must name
// every setting once.
func settingLines(t *testing.T, path, pattern string) map[string]string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	lines := map[string]string{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		names, lines[match[1]] = append(names, match[1]), match[2]
	}
	slices.Sort(names)
	if want := slices.Sorted(maps.Keys(allSettings())); !slices.Equal(names, want) {
		t.Fatalf("%s has\n%q, want\n%q", path, names, want)
	}
	return lines
}

func TestExampleFileMatchesConfig(t *testing.T) {
	const example = "freshet.example.toml"
	setVariables(t)
	if got, want := mustLoad(t, "--config", example), mustLoad(t); !reflect.DeepEqual(got, want) {
		t.Errorf("the example gives\n%+v, but the defaults are\n%+v", got, want)
	}

	var uncommented strings.Builder
	for name, value := range settingLines(t, example, `(?m)^(?:# )?([a-z-]+) = (.*)$`) {
		uncommented.WriteString(name + " = " + value + "\n")
	}
	mustLoad(t, "--config", writeConfig(t, uncommented.String()), "--osm-source", example)
}

func TestManualMatchesConfig(t *testing.T) {
	rows := settingLines(t, "docs/settings.md", "(?m)^\\| `([a-z-]+)` \\| (.*)$")
	for name, flag := range allSettings() {
		// A default in backquotes is literal; any other is described in words.
		literal := flag.Default != "" && name != "osm-workers"
		if row := rows[name]; strings.HasPrefix(row, "`") != literal || literal && !strings.HasPrefix(row, "`"+flag.Default+"` |") {
			t.Errorf("%s has the default %q, but the manual says %s", name, flag.Default, row)
		}
		for _, alias := range settings.Variables(flag)[1:] {
			if !strings.Contains(rows[name], alias) {
				t.Errorf("the manual does not say that %s sets %s", alias, name)
			}
		}
	}
}
