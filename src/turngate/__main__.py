from turngate.cli.main import main

raise SystemExit(main())
