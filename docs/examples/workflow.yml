name: kernspec
on: pull_request
permissions:
  contents: read
jobs:
  dispatch:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/kernspec@COMMIT
        with:
          arguments: --op FLASH_ATTN_EXT
