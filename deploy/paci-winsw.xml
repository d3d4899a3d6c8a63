<!-- For WinSW. See "Windows" in docs/operations.md. -->
<service>
  <id>paci</id>
  <name>paci</name>
  <description>Keratoconus progression service</description>
  <executable>C:\paci\venv\Scripts\python.exe</executable>
  <arguments>-m paci serve</arguments>
  <env name="PACI_HOME" value="C:\paci\archive" />
  <delayedAutoStart>true</delayedAutoStart>
  <onfailure action="restart" delay="10 sec" />
  <stoptimeout>30 sec</stoptimeout>
  <log mode="roll-by-size" />
</service>
