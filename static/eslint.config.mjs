// Run from the top of the repository, to which these paths are relative.

import js from '@eslint/js'
import globals from 'globals'

export default [
  { ignores: ['static/lib/', 'data/'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { files: ['static/*.js'], languageOptions: { globals: { ...globals.browser, L: 'readonly', topojson: 'readonly', protomapsL: 'readonly' } } },
  { files: ['e2e/**/*.js'], languageOptions: { globals: globals.node } }
]
