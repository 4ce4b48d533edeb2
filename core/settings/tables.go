package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/core/extract"
	"freshet/core/filesync"
	"freshet/core/ledger"
	"freshet/core/osm/filter"
	"freshet/core/outbox"
	"freshet/core/store"
)

var (
	validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)
	// A comma ends an item only before a name, since a path may hold one.
	storeItem = regexp.MustCompile(`(?:^|[,\n])\s*([\w.-]+)\s*=`)
)

// parseStores takes name=URL items, or a TOML table that gives each name a URL or a table.
func parseStores(value any) (_ map[string]store.Spec, err error) {
	if text, isText := value.(string); isText {
		if value, err = splitStores(text); err != nil {
			return nil, err
		}
	}
	return parseEntries(value, "stores.models", func(_ string, entry any) (spec store.Spec, err error) {
		err = readKeys(entry, map[string]any{"url": &spec.URL, "access-key-id": &spec.AccessKeyID, "secret-access-key": &spec.SecretAccessKey})
		if err == nil {
			_, err = store.Open(spec)
		}
		return spec, err
	})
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

// parseDestinations takes a TOML table. A flag or variable holds an inline one.
func parseDestinations(value any) (map[string]outbox.Destination, error) {
	if text, isText := value.(string); isText {
		document, err := parseTOML("inline = " + text)
		if errors.Is(err, errNoBreakSpace) {
			return nil, errNoBreakSpace
		}
		value = document["inline"]
	}
	return parseEntries(value, "destinations.router", parseDestination)
}

func parseDestination(name string, entry any) (outbox.Destination, error) {
	d := outbox.Destination{Name: name, Events: slices.Clone(allEvents)}
	if name == ledger.DeploymentTopic || name == ledger.EventTopic {
		return d, errors.New("that name belongs to one of the ledger's topics")
	}
	err := readKeys(entry, map[string]any{
		"sns": &d.SNS, "sqs": &d.SQS, "webhook": &d.Webhook, "secret": &d.Secret, "max-message-size": &d.MaxBytes,
		"events": list{&d.Events, parseEvents}, "tasks": list{&d.Tasks, parseTasks}, "themes": list{&d.Themes, parseThemes},
		"endpoint": &d.Endpoint, "region": &d.Region, "access-key-id": &d.AccessKeyID, "secret-access-key": &d.SecretAccessKey,
	})
	return d, cmp.Or(err, d.Check())
}

var allEvents = []string{extract.Changed, filesync.Finished}

// parseEvents takes "Extract changed" and extract_changed for extract.changed.
func parseEvents(value any) ([]string, error) {
	dots := strings.NewReplacer("extract ", "extract.", "sync ", "sync.", "_", ".", "-", ".")
	events, err := asList(value, func(text string) string { return dots.Replace(strings.ToLower(text)) })
	for _, event := range events {
		if !slices.Contains(allEvents, event) {
			return nil, fmt.Errorf("there is no event %q; the events are %s", event, strings.Join(allEvents, " and "))
		}
	}
	return events, err
}

// parseTasks takes names and ids, with or without quotes.
func parseTasks(value any) (tasks []string, err error) {
	items, isArray := value.([]any)
	if !isArray {
		items = []any{value}
	}
	for _, item := range items {
		if id, isID := asWholeNumber(item); isID {
			item = strconv.FormatInt(id, 10)
		}
		names, err := asList(item, strings.TrimSpace)
		for _, name := range names {
			if extract.CheckName(name) != nil {
				err = fmt.Errorf("%.40q is not the name or the id of a task", name)
			}
		}
		if tasks = append(tasks, names...); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func parseThemes(value any) ([]string, error) {
	names, err := asList(value, strings.ToLower)
	if err == nil {
		_, err = filter.ParseThemes(strings.Join(names, ","))
	}
	return names, err
}

// list is a field for readKeys that has a parser of its own.
type list struct {
	into  *[]string
	parse func(value any) ([]string, error)
}

// parseEntries reads a table of named entries, and returns them by lower-case name.
func parseEntries[T any](value any, example string, parse func(name string, entry any) (T, error)) (_ map[string]T, err error) {
	table, isTable := value.(map[string]any)
	if !isTable {
		return nil, fmt.Errorf("must be a TOML table with a table for each name, such as [%s]", example)
	}
	all := map[string]T{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := strings.ToLower(strings.TrimSpace(key))
		if _, twice := all[name]; twice || !validName.MatchString(name) {
			return nil, fmt.Errorf("%q is given twice, or is not a name of letters, digits, dots, dashes and _", key)
		}
		if all[name], err = parse(name, table[key]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}

// readKeys stores an entry's values through the pointers in fields. An entry that is
// not a table is the value of its url.
func readKeys(entry any, fields map[string]any) (err error) {
	table, isTable := entry.(map[string]any)
	if !isTable {
		table = map[string]any{"url": entry}
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		switch field := fields[settingName(key)].(type) {
		case *string:
			*field, err = asText(table[key])
		case list:
			*field.into, err = field.parse(table[key])
		case *int:
			var size int64
			size, err = parseSize(table[key])
			*field = int(size)
		default:
			return fmt.Errorf("unknown key %q", settingName(key))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
