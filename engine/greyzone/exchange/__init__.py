"""What leaves and enters a workspace: reports, DICOM results and PACS."""
