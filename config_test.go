package main

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/unicode"
)

func allSettings() settings { return settingsOf(newParser(&cli{}, io.Discard, io.Discard).Model.Node) }

// setVariables gives the test these NAME=value pairs and no other setting.
func setVariables(t *testing.T, pairs ...string) {
	t.Helper()
	t.Setenv("FRESHET_CONFIG", "")
	for _, flag := range allSettings() {
		for _, variable := range variablesOf(flag) {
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
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"no-break":     strings.ReplaceAll(clean, " ", "\u00a0"),
		"UTF-16":       utf16,
		"case":         "LOG_FORMAT = ' JSON '\nOsm_Workers = '7'",
		"tables":       "log.format = 'json'\n[OSM]\nworkers = 7",
	} {
		if got, err := load("--config", writeConfig(t, content)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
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
		{file: `admin-token = 1e3`, want: "admin-token is text"},
		{file: `admin-token = ["hunter2"]`, want: "admin-token takes one value"},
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
	allSettings().warnOfSlips(LogConfig{}.logger(&log))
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
		settingsFile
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
