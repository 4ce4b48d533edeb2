package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"freshet/core/store"
)

// These folders in the data folder serve as stores when no others are set.
const (
	Inbox   = "inbox"   // the default source of a sync
	Synced  = "synced"  // the default destination of a sync
	Content = "content" // the ledger's store
)

// OpenStores opens the configured stores, those that Store Trigger's variables describe,
// and a folder in dataDir for a default source or destination that is still missing.
func OpenStores(configured map[string]store.Spec, source, destination, dataDir string) (map[string]store.Store, error) {
	specs := map[string]store.Spec{}
	err := errors.Join(inherit(specs, Inbox, "SOURCE", "PROVIDER_FROM", "NFS"), inherit(specs, Synced, "DEST", "PROVIDER_TO", "S3"))
	if err != nil {
		return nil, err
	}
	maps.Copy(specs, configured)
	for setting, name := range map[string]string{"sync-source": source, "sync-destination": destination} {
		if _, known := specs[name]; known {
			continue
		}
		if name != Inbox && name != Synced {
			return nil, fmt.Errorf("%s: there is no store %q; add it to stores", setting, name)
		}
		folder := filepath.Join(dataDir, name)
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
		specs[name] = folderSpec(folder)
	}
	stores := map[string]store.Store{}
	for name, spec := range specs {
		if stores[name], err = store.Open(spec); err != nil {
			return nil, fmt.Errorf("the store %s: %w", name, err)
		}
	}
	return stores, nil
}

// OpenLedgerStore returns the named store. With no name it is a folder in dataDir, unless
// the ledger follows catalysts and BUCKET is set, as for deployments-to-sqs.
func OpenLedgerStore(stores map[string]store.Store, name string, catalysts []string, dataDir string) (store.Store, error) {
	switch bucket := getenv("BUCKET"); {
	case stores[name] != nil:
		return stores[name], nil
	case name != "":
		return nil, fmt.Errorf("ledger-store: there is no store %q; add it to stores", name)
	case bucket != "" && len(catalysts) > 0:
		return store.Open(store.Spec{URL: "s3://" + bucket})
	}
	return store.Open(folderSpec(filepath.Join(dataDir, Content)))
}

func folderSpec(path string) store.Spec {
	return store.Spec{URL: (&url.URL{Scheme: "file", Path: kong.ExpandPath(path)}).String()}
}

// inherit makes stores of the variables that Store Trigger and its file-syncer
// use for one side. If both kinds are described, the one that the provider
// variable does not choose gets -nfs or -s3 after its name.
func inherit(specs map[string]store.Spec, name, side, providerVariable, fallback string) error {
	s3 := func(name string) string { return getenv("S3_" + side + "_" + name) }
	described := map[string]store.Spec{}
	if path := getenv("PV_" + side + "_PATH"); path != "" {
		described["NFS"] = folderSpec(path)
	}
	if s3("BUCKET") != "" {
		described["S3"] = store.Spec{
			URL: "s3://" + s3("BUCKET"), Endpoint: s3("END_POINT_URL"), Region: s3("REGION"), StorageClass: s3("STORAGE_CLASS"),
			AccessKeyID: s3("ACCESS_KEY_ID"), SecretAccessKey: s3("SECRET_ACCESS_KEY"), VirtualHost: strings.EqualFold(s3("FORCE_PATH_STYLE"), "false"),
		}
	}
	provider := strings.ToUpper(getenv(providerVariable))
	if _, ok := described[provider]; !ok && provider != "" && len(described) > 0 {
		return fmt.Errorf("%s is %q, but it must be NFS with PV_%s_PATH, or S3 with S3_%[3]s_BUCKET", providerVariable, provider, side)
	}
	for kind, spec := range described {
		if len(described) == 1 || kind == cmp.Or(provider, fallback) {
			specs[name] = spec
		} else {
			specs[name+"-"+strings.ToLower(kind)] = spec
		}
	}
	return nil
}
