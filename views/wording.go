package views

import (
	"regexp"
	"strings"
)

// The features word their messages for the API, whose callers need the names of its
// fields. A page uses the labels of its forms instead.
var (
	fieldLabels = map[string]string{
		"coverage": "Area", "margin": "Margin", "sources": "Cut from", "filter": "Filter", "formats": "Formats", "q": "Search",
		"updateInterval": "Update interval", "expirationDate": "Expires",
		"path": "Folder", "destination": "To store", "destinationPath": "To folder",
		"maxDelete": "Delete at most", "createdFrom": "From", "createdTo": "To",
	}
	pagePhrases = strings.NewReplacer(
		"expirationDate is in the past", "the expiry date has passed",
		"use the form's Search or /api/places", "use Search above",
		"may differ from path only", "may differ from the folder only",
		"set maxDelete to", "set “Delete at most” to",
		"with the zone in timeZone", "with the zone in its own field",
		"it is the request's tilesetFilename", "it is the model's main tileset",
	)
	sourcesAdvice = regexp.MustCompile(`give the task sources=(\S+), or`)
)

// inPageWords rewords a message that names fields of the API.
func inPageWords(message string) string {
	if name, rest, found := strings.Cut(message, ": "); found && fieldLabels[name] != "" {
		message = fieldLabels[name] + ": " + rest
	}
	return sourcesAdvice.ReplaceAllString(pagePhrases.Replace(message), "put $1 in the task's “Cut from” field, or")
}
