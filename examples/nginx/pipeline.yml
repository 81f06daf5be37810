description: nginx's "combined" access log, as ECS fields
processors:
  - grok:
      field: message
      patterns:
        - '^%{IPORHOST:source.address} - (?:-|%{NOTSPACE:user.name}) \[%{HTTPDATE:_ingest.time}\]
          "(?:%{WORD:http.request.method} %{NOTSPACE:url.original} HTTP/%{NUMBER:http.version}|%{QUOTED})"
          %{INT:http.response.status_code:int} (?:-|%{INT:http.response.body.bytes:long})
          "(?:-|%{QUOTED:http.request.referrer})" "(?:-|%{QUOTED:user_agent.original})"'
      pattern_definitions:
        QUOTED: '[^"]*'
  - date:
      field: _ingest.time
      formats: ["dd/MMM/yyyy:HH:mm:ss Z"]
  - convert:
      field: source.address
      target_field: source.ip
      type: ip
      ignore_failure: true
  - dissect:
      if: ctx.url?.original?.contains('?') == true
      field: url.original
      pattern: "%{url.path}?%{url.query}"
  - set:
      if: ctx.url != null && ctx.url.path == null
      field: url.path
      value: "{{{url.original}}}"
  - urldecode:
      field: url.path
      ignore_missing: true
      ignore_failure: true
  - user_agent:
      field: user_agent.original
      ignore_missing: true
  - script:
      source: |
        int status = ctx.http.response.status_code;
        ctx.event = ['kind': 'event', 'category': ['web'],
                     'outcome': status < 400 ? 'success' : 'failure'];
  - rename:
      field: message
      target_field: event.original
on_failure:
  - set:
      field: error.message
      value: "{{{_ingest.on_failure_message}}}"
