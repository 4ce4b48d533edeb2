package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"

	"freshet/core/store"
)

// The stores that exist without being configured, in the data folder.
const inboxStore, syncedStore = "inbox", "synced"

// storeSpecs is the setting "stores", by lower-case name.
type storeSpecs map[string]store.Spec

var (
	validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)
	// A comma ends an item only before a name, since a path may hold one.
	storeItem = regexp.MustCompile(`(?:^|[,\n])\s*([\w.-]+)\s*=`)
)

// Decode takes name=URL items, or a TOML table that gives each name a URL or a table.
func (s *storeSpecs) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("stores")
	if err != nil {
		return err
	}
	table, isTable := token.Value.(map[string]any)
	if !isTable {
		if table, err = splitStores(token.String()); err != nil {
			return err
		}
	}
	*s, err = decodeNamed(table, storeEntry.spec)
	return err
}

type storeEntry struct {
	URL             string `toml:"url"`
	AccessKeyID     string `toml:"access-key-id"`
	SecretAccessKey string `toml:"secret-access-key"`
}

func (e storeEntry) spec(string) (store.Spec, error) {
	spec := store.Spec{URL: strings.TrimSpace(e.URL), AccessKeyID: strings.TrimSpace(e.AccessKeyID), SecretAccessKey: strings.TrimSpace(e.SecretAccessKey)}
	_, err := store.Open(spec)
	return spec, err
}

func splitStores(text string) (map[string]any, error) {
	text = strings.Trim(text, ", \t\r\n")
	items, table := storeItem.FindAllStringSubmatchIndex(text, -1), map[string]any{}
	if text != "" && (len(items) == 0 || items[0][0] != 0) {
		return nil, errors.New("must be items such as name=file:///path or name=s3://bucket/prefix, with commas between")
	}
	for _, item := range slices.Backward(items) {
		name := text[item[2]:item[3]]
		if table[name] != nil {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		table[name], text = strings.TrimRight(text[item[1]:], ", \t\r\n"), text[:item[0]]
	}
	return table, nil
}

// decodeNamed reads a table of named entries. One that is just text is its url.
func decodeNamed[Entry, T any](table map[string]any, convert func(entry Entry, name string) (T, error)) (map[string]T, error) {
	all := map[string]T{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := strings.ToLower(strings.TrimSpace(key))
		if _, twice := all[name]; twice || !validName.MatchString(name) {
			return nil, fmt.Errorf("%q is given twice, or is not a name of letters, digits, dots, dashes and _", key)
		}
		entry, err := decodeEntry[Entry](table[key])
		if err == nil {
			all[name], err = convert(entry, name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}

func decodeEntry[Entry any](value any) (entry Entry, err error) {
	keys := map[string]any{"url": value}
	if table, isTable := value.(map[string]any); isTable {
		clear(keys)
		for key, value := range table {
			keys[settingName(key)] = value
		}
	}
	text, err := toml.Marshal(keys)
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&entry)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		err = fmt.Errorf("unknown key %q", strings.Join(unknown.Errors[0].Key(), "."))
	}
	return entry, err
}

// openStores opens the configured stores, and those that stand in for the rest.
func (c Config) openStores() (map[string]store.Store, error) {
	specs := storeSpecs{}
	if err := errors.Join(specs.inherit(inboxStore, "SOURCE", "PROVIDER_FROM", "NFS"), specs.inherit(syncedStore, "DEST", "PROVIDER_TO", "S3")); err != nil {
		return nil, err
	}
	maps.Copy(specs, c.Sync.Stores)
	for setting, name := range map[string]string{"sync-source": c.Sync.Source, "sync-destination": c.Sync.Destination} {
		if _, known := specs[name]; known {
			continue
		}
		if name != inboxStore && name != syncedStore {
			return nil, fmt.Errorf("%s: there is no store %q; add it to stores", setting, name)
		}
		folder := filepath.Join(c.Storage.DataDir, name)
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
		specs[name] = folderSpec(folder)
	}
	stores := map[string]store.Store{}
	for name, spec := range specs {
		var err error
		if stores[name], err = store.Open(spec); err != nil {
			return nil, fmt.Errorf("the store %s: %w", name, err)
		}
	}
	return stores, nil
}

func folderSpec(path string) store.Spec {
	return store.Spec{URL: (&url.URL{Scheme: "file", Path: kong.ExpandPath(path)}).String()}
}

// inherit makes stores of the variables that Store Trigger and its file-syncer
// use for one side. If both kinds are described, the one that the provider
// variable does not choose gets -nfs or -s3 after its name.
func (s storeSpecs) inherit(name, side, providerVariable, fallback string) error {
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	s3 := func(name string) string { return variable("S3_" + side + "_" + name) }
	described := storeSpecs{}
	if path := variable("PV_" + side + "_PATH"); path != "" {
		described["NFS"] = folderSpec(path)
	}
	if s3("BUCKET") != "" {
		described["S3"] = store.Spec{
			URL: "s3://" + s3("BUCKET"), Endpoint: s3("END_POINT_URL"), Region: s3("REGION"), StorageClass: s3("STORAGE_CLASS"),
			AccessKeyID: s3("ACCESS_KEY_ID"), SecretAccessKey: s3("SECRET_ACCESS_KEY"), VirtualHost: strings.EqualFold(s3("FORCE_PATH_STYLE"), "false"),
		}
	}
	provider := strings.ToUpper(variable(providerVariable))
	if _, ok := described[provider]; !ok && provider != "" && len(described) > 0 {
		return fmt.Errorf("%s is %q, but it must be NFS with PV_%s_PATH, or S3 with S3_%[3]s_BUCKET", providerVariable, provider, side)
	}
	for kind, spec := range described {
		if len(described) == 1 || kind == cmp.Or(provider, fallback) {
			s[name] = spec
		} else {
			s[name+"-"+strings.ToLower(kind)] = spec
		}
	}
	return nil
}
