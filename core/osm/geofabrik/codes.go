package geofabrik

import "golang.org/x/text/language"

// codeOwners settles the codes that the index also gives to unrelated regions.
var codeOwners = map[string]string{"VU": "vanuatu", "MH": "marshall-islands"}

// codesOf folds a region's ISO 3166 codes, and adds the three-letter form of a country's.
func codesOf(id string, listed []string) (codes []string) {
	for _, code := range listed {
		if owner, settled := codeOwners[code]; settled && owner != id {
			continue
		}
		codes = append(codes, fold(code))
		if country, err := language.ParseRegion(code); err == nil {
			codes = append(codes, fold(country.ISO3()))
		}
	}
	return codes
}
